#pragma once

// The options that the matrix methods share, and their checks.

#include "dense/roots.hpp"
#include "methods/recipe.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {

namespace option {
Option graft(std::string_view default_value);
Option root_method();
Option precondition_delay();
Option max_factor_dim();
}  // namespace option

/// Throws unless the root method can compute every power that `exponent` may lead to. `name` is the
/// option that set the exponent, for the message.
void check_exponent(RootMethod method, std::string_view name, double exponent);

/// Throws if a block of this form is too large, or needs a square matrix with too long a `side`.
void check_size(std::int64_t max_factor_dim, const BlockForm& form, std::int64_t side,
                std::string_view remedy);

}  // namespace talweg::detail
