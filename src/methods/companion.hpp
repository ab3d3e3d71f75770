#pragma once

// An element-wise method for the parameters that a matrix method does not suit.

#include "methods/recipe.hpp"

namespace talweg::detail {

namespace option {
Option companion(std::string_view fallback, std::string_view meaning);
Option companion_lr_factor();
}  // namespace option

/// For Method::companion: the method that those options name, with its defaults. It takes over the
/// common options, the learning rate and the weight decay.
Recipe named_companion(const Recipe& recipe);

}  // namespace talweg::detail
