#include "methods/recipe.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "core/hash.hpp"

namespace talweg::detail {
namespace {

void hash_blocks(Recipe& recipe) {
  Hash layout;
  Hash direction;
  layout.text(recipe.method->name).text(recipe.variant->blocking->conditions(recipe));
  direction.text(recipe.method->name);
  for (const Option& option : recipe.method->options) {
    const double value = recipe.settings.real(option.name);
    if (option.lifetime == Lifetime::structural) layout.real(value);
    if (option.name != "lr" && option.name != "weight_decay") direction.real(value);
  }
  recipe.layout_hash = layout.value();
  recipe.direction_hash = direction.value();
}

/// The options that the method lacks a capability for. Each must keep its default.
std::vector<std::string_view> meaningless_options(const Method& method) {
  std::vector<std::string_view> names;
  if (!method.takes.clipping) names.insert(names.end(), {"clip_value", "clip_norm"});
  if (!method.takes.schedule) names.insert(names.end(), {"schedule", "warmup_steps"});
  if (!method.takes.local_steps) names.insert(names.end(), {"period", "local_after"});
  return names;
}

/// The options that an error about an unknown one does not offer.
std::vector<std::string_view> unlisted_options(const Method& method) {
  std::vector<std::string_view> names = meaningless_options(method);
  for (const Option& option : table_of<ScheduleOptions>()) {
    if (!method.takes.schedule) names.push_back(option.name);
  }
  return names;
}

void refuse_meaningless_options(const Recipe& recipe) {
  for (const std::string_view name : meaningless_options(*recipe.method)) {
    const Settings::Entry* entry = recipe.settings.find(name);
    if (entry != nullptr && entry->value != entry->option->default_value) {
      fail(ErrorCode::invalid_option, "method ", recipe.method->name, " cannot take option ",
           quote(name), "; leave it out");
    }
  }
}

void fill_typed_options(Recipe& recipe, OptionScope scope) {
  const Settings& settings = recipe.settings;
  recipe.method_options = recipe.method->options.read(settings);
  recipe.schedule = ScheduleOptions(&settings);
  if (scope == OptionScope::with_optimizer) recipe.optimizer = OptimizerOptions(&settings);
  const auto read = [&](std::string_view name, auto& value) {
    if (const Settings::Entry* entry = settings.find(name))
      value = static_cast<std::remove_reference_t<decltype(value)>>(entry->value);
  };
  read("maximize", recipe.kernel.maximize);
  read("clip_value", recipe.kernel.clip_value);
  read("scale", recipe.kernel.scale);
  read("max_step", recipe.kernel.max_step);
  read("transform", recipe.kernel.takes_logarithms);
  read("lr", recipe.shared.lr);
  read("weight_decay", recipe.shared.weight_decay);
  read("decoupled_weight_decay", recipe.shared.decoupled_weight_decay);
  read("max_root_failures", recipe.shared.max_root_failures);
}

}  // namespace

const OptionTable& common_options() {
  static const OptionTable table = [] {
    std::vector<std::string_view> names;
    for (const Method& method : methods()) names.push_back(method.name);
    OptionTable rows{
        Option::choice("method", names, "The update rule").structural(),
        Option::flag("maximize", false, "Ascend instead of descending"),
        Option::real("clip_value", 0, non_negative,
                     "Clamp each gradient entry to this size; 0 turns it off"),
    };
    for (const Option& option : table_of<ScheduleOptions>()) rows.push_back(option);
    return rows;
  }();
  return table;
}

const Method& method_named_in(const Assignments& given) {
  return methods()[chosen(common_options().front(), given)];
}

Recipe make_recipe(const Assignments& given, OptionScope scope) {
  static const OptionTable none;
  const Method& method = method_named_in(given);
  const OptionTable* more =
      scope == OptionScope::with_optimizer ? &table_of<OptimizerOptions>() : &none;
  Recipe recipe;
  recipe.method = &method;
  recipe.settings = Settings({&common_options(), &method.options, more}, given,
                             concat("method ", method.name), unlisted_options(method));
  fill_typed_options(recipe, scope);
  check_schedule(recipe.schedule);
  refuse_meaningless_options(recipe);
  recipe.variant = &method.select(recipe);
  Hash hash;
  for (const Settings::Entry& entry : recipe.settings) hash.real(entry.value);
  recipe.hash = hash.value();
  if (method.companion != nullptr)
    recipe.companion = std::make_shared<Recipe>(method.companion(recipe));
  if (recipe.variant->blocking != nullptr) hash_blocks(recipe);
  return recipe;
}

void check_precision(const Recipe& recipe, ScalarType type) {
  if (type != ScalarType::float32) return;
  using Limits = std::numeric_limits<float>;
  for (const auto& [option, value, text] : recipe.settings) {
    const double size = std::abs(value);
    // A subnormal value counts as zero, as it is wherever the caller flushes those. A learning rate
    // may decay as far as it likes.
    const bool vanishes = size != 0 && size < Limits::min() && option->name != "lr";
    if (!vanishes && !(size > Limits::max())) continue;
    fail(ErrorCode::invalid_option, "option ", quote(option->name), " is ", value, ", which ",
         size < 1 ? "rounds to zero" : "overflows", " in float32; choose a value ",
         size < 1 ? "above 1.2e-38" : "below 3.4e38", ", or use float64");
  }
}

}  // namespace talweg::detail
