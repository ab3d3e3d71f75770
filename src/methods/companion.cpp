#include "methods/companion.hpp"

#include "core/text.hpp"

namespace talweg::detail {

Option option::companion(std::string_view default_value, std::string_view meaning) {
  std::vector<std::string_view> names;
  for (const Method& method : elementwise_methods()) names.push_back(method.name);
  Option made = Option::choice("companion", names, meaning).structural();
  made.default_value = made.parse(default_value);
  return made;
}

Option option::companion_lr_factor() {
  return Option::real("companion_lr_factor", 1, non_negative, "Its learning rate, over `lr`");
}

Recipe companion_recipe(const Recipe& recipe, std::int64_t method_index, double lr_factor) {
  const Settings& settings = recipe.settings;
  const Method& method = elementwise_methods()[method_index];
  Assignments given;
  for (const Option& option : common_options()) given.set(settings.find(option.name)->assignment());
  given.set({"method", std::string(method.name)});
  given.set({"lr", to_text(recipe.shared.lr * lr_factor)});
  const Settings::Entry* decay = settings.find("weight_decay");
  if (decay != nullptr && find_option(method.options, "weight_decay") != nullptr)
    given.set(decay->assignment());
  return make_recipe(given);
}

}  // namespace talweg::detail
