#pragma once

// An element-wise method for the parameters that a matrix method does not suit.

#include "methods/recipe.hpp"

namespace talweg::detail {

namespace option {
Option companion(std::string_view default_value, std::string_view meaning);
Option companion_lr_factor();
}  // namespace option

/// The recipe of an element-wise method, with its defaults. It takes over the common options, the
/// weight decay, and the learning rate times `lr_factor`.
Recipe companion_recipe(const Recipe& recipe, std::int64_t method_index, double lr_factor);

/// Serves as Method::companion, where `Struct` declares the two options above.
template <class Struct>
Recipe named_companion(const Recipe& recipe) {
  const auto& options = recipe.options<Struct>();
  return companion_recipe(recipe, options.companion, options.companion_lr_factor);
}

}  // namespace talweg::detail
