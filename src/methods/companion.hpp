#pragma once

// A companion is the element-wise method that updates the parameters which a matrix method does not
// suit.

#include "methods/recipe.hpp"

namespace talweg::detail {

namespace option {
Option companion(std::string_view default_value, std::string_view meaning);
Option companion_lr_factor();
}  // namespace option

/// The recipe of the element-wise method with this index. It has that method's defaults, but takes
/// from `recipe` the common options, the weight decay, and the learning rate times `lr_factor`.
Recipe companion_recipe(const Recipe& recipe, std::int64_t method_index, double lr_factor);

/// Serves as Method::companion for a method whose options, `Struct`, include `companion` and
/// `companion_lr_factor`.
template <class Struct>
Recipe named_companion(const Recipe& recipe) {
  const auto& options = recipe.options<Struct>();
  return companion_recipe(recipe, options.companion, options.companion_lr_factor);
}

}  // namespace talweg::detail
