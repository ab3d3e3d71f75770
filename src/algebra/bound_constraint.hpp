#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace talweg::detail {

/// What a solver knows of a constraint, lower ≤ c(x) ≤ upper, apart from its arrays.
struct BoundConstraint {
  std::string name;
  double lower, upper;
  bool is_linear = false;
  bool has_array = true;              ///< whether any rank has bound a gradient or coefficients
  std::optional<double> own_value{};  ///< what this rank's caller has given for the next step
  double value = 0;                   ///< during a step, those values reduced over the ranks

  bool is_equality() const { return lower == upper; }
  double violation(double at) const { return std::max({at - upper, lower - at, 0.0}); }
};

/// The constraints, in the order of their names.
using BoundConstraints = std::vector<BoundConstraint>;

}  // namespace talweg::detail
