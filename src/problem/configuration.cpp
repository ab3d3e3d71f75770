#include "problem/configuration.hpp"

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

std::string describe_state(const Recipe& recipe) {
  const auto& names = recipe.variant->state_names;
  return names.empty() ? "nothing" : enumerate(names, "and");
}

std::string word_of(const Settings::Entry& entry) {
  return concat(entry.option->name, "=", entry.assignment().value);
}

Assignments implied_by_place(const Method& method, bool on_device) {
  return Assignments(on_device ? method.options_on_device : "");
}

}  // namespace

OpeningOptions::OpeningOptions(std::string_view text) {
  for (const std::string_view word : split(text, ' ')) words_.emplace(word);
}

void OpeningOptions::add(const Assignments& given, const Settings& settings) {
  for (const Assignment& assignment : given) {
    const Settings::Entry& entry = *settings.find(assignment.key);
    if (entry.option->lifetime == Lifetime::changeable) words_.insert(word_of(entry));
  }
}

Assignments OpeningOptions::remove_from(Assignments given, const Settings& settings,
                                        const Assignments& stored) const {
  for (const Assignment& assignment : Assignments(given)) {
    const Settings::Entry& entry = *settings.find(assignment.key);
    if (words_.count(word_of(entry)) > 0 && stored.find(entry.option->name) != nullptr)
      given.erase(assignment.key);
  }
  return given;
}

std::string OpeningOptions::text() const {
  std::string text;
  for (const std::string& word : words_) text += concat(text.empty() ? "" : " ", word);
  return text;
}

Configuration configure_optimizer(Assignments restored, Assignments given, bool on_device) {
  Configuration made{std::move(restored), std::move(given), {}, {}, on_device};
  const Method& method = method_named_in(made.merged());
  made.implied = Assignments(method.implied_options).with(implied_by_place(method, on_device));
  made.recipe = std::make_shared<Recipe>(make_recipe(made.merged(), OptionScope::with_optimizer));
  const OptimizerOptions& options = made.recipe->optimizer;
  if (options.period > 0 && options.shard_state) {
    fail(ErrorCode::invalid_option,
         "options \"period\" and \"shard_state\" exclude each other: a local step needs the whole "
         "state");
  }
  if (options.period == 0 && options.local_after > 0) {
    fail(ErrorCode::invalid_option,
         "option \"local_after\" needs option \"period\", such as period=4");
  }
  return made;
}

Configuration configure_parameter(const Configuration& optimizer, Assignments restored,
                                  Assignments given) {
  Configuration made{std::move(restored), std::move(given), optimizer.recipe};
  if (made.restored.empty() && made.given.empty()) return made;
  const Assignments own = made.merged();
  for (const Assignment& assignment : own) {
    if (find_option(table_of<OptimizerOptions>(), assignment.key) != nullptr) {
      fail(ErrorCode::invalid_option, "option ", quote(assignment.key),
           " applies to a whole optimizer; set it there");
    }
  }
  const bool names_method = own.find("method") != nullptr;
  Assignments inherited;
  for (const Assignment& assignment : optimizer.merged()) {
    const OptionTable& methods_own = optimizer.recipe->method->options;
    if (!names_method || find_option(methods_own, assignment.key) == nullptr)
      inherited.set(assignment);
  }
  if (names_method) made.implied = implied_by_place(method_named_in(own), optimizer.on_device);
  made.recipe = std::make_shared<Recipe>(
      make_recipe(inherited.with(made.merged()), OptionScope::with_optimizer));
  return made;
}

Assignments own_options(const Configuration& parameter) {
  const Assignments merged = parameter.merged();
  const Recipe& recipe = *parameter.recipe;
  Assignments own;
  for (const Assignment& assignment : merged) {
    own.set(recipe.settings.find(assignment.key)->assignment());
  }
  if (merged.find("method") != nullptr) {
    for (const Option& option : recipe.method->options) {
      own.set(recipe.settings.find(option.name)->assignment());
    }
  }
  return own;
}

const Settings::Entry* first_change(const Recipe& before, const Recipe& after, Lifetime lifetime) {
  for (const Settings::Entry& entry : after.settings) {
    if (entry.option->lifetime != lifetime) continue;
    const Settings::Entry* old = before.settings.find(entry.option->name);
    if (old != nullptr && old->value != entry.value) return &entry;
  }
  return nullptr;
}

void check_state_survives(const Recipe& before, const Recipe& after) {
  if (const auto* change = first_change(before, after, Lifetime::structural)) {
    const std::string_view name = change->option->name;
    fail(ErrorCode::invalid_option, "option ", quote(name), " is ", change->assignment().value,
         ", but the state was made with ", before.settings.find(name)->assignment().value,
         ", and it cannot change after the first update");
  }
  if (before.variant != after.variant) {
    fail(ErrorCode::invalid_option, "the state holds ", describe_state(before),
         ", but these options need ", describe_state(after),
         "; \"momentum\" cannot change to or from 0 after the first update");
  }
  if (!before.same_state(after)) {
    const auto conditions = before.variant->blocking->conditions;
    fail(ErrorCode::invalid_option, "the state was made for ", conditions(before),
         ", and cannot serve ", conditions(after), " after the first update");
  }
}

}  // namespace talweg::detail
