#include "methods/recipe.hpp"

#include <cmath>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "methods/schedule.hpp"

namespace talweg::detail {
namespace {

void hash_blocks(Recipe& recipe) {
  Hash layout;
  Hash direction;
  layout.text(recipe.method->name).text(recipe.variant->blocking->conditions(recipe.settings));
  direction.text(recipe.method->name);
  for (const Option& option : recipe.method->options) {
    const double value = recipe.settings.real(option.name);
    if (option.lifetime == Lifetime::structural) layout.real(value);
    if (option.name != "lr" && option.name != "weight_decay") direction.real(value);
  }
  recipe.layout_hash = layout.value();
  recipe.direction_hash = direction.value();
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
                     "Clamp each gradient entry to this size; 0 parameters it off"),
    };
    for (const Option& option : schedule_options()) rows.push_back(option);
    return rows;
  }();
  return table;
}

const Method& method_named_in(const Assignments& given) {
  return methods()[chosen(common_options().front(), given)];
}

Recipe make_recipe(const Assignments& given, const OptionTable* more) {
  static const OptionTable none;
  const Method& method = method_named_in(given);
  Settings settings({&common_options(), &method.options, more != nullptr ? more : &none}, given,
                    concat("method ", method.name), method.unused_options);
  check_schedule(settings);
  const Variant& variant = method.select(settings);
  Hash hash;
  for (const Settings::Entry& entry : settings) hash.real(entry.value);
  Recipe recipe{&method, &variant, std::move(settings), hash.value()};
  if (method.companion != nullptr)
    recipe.companion = std::make_shared<Recipe>(method.companion(recipe));
  if (variant.blocking != nullptr) hash_blocks(recipe);
  return recipe;
}

std::string kernel_label(const Batch& batch, std::string_view phase) {
  return concat("talweg::", batch.parameters.front()->recipe->method->name, "::", phase);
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
