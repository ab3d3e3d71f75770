#pragma once

#include "constrained/planes.hpp"

namespace talweg::detail {

/// What the caller has brought to a step, beside what is known of the accepted point. s is the step
/// from that point to the evaluated one.
struct Evaluation {
  struct Function {
    double value = 0;
    double slope_before = 0, slope_after = 0;  ///< the two points' gradients, times s
    double magnitude = 0;                      ///< Σ |gradient|·|x|
    double guessed_slope = 0;  ///< Σ |gradient|, over the entries whose size has to be guessed

    /// The change of the value that the two slopes suggest.
    double estimated_change() const { return (slope_before + slope_after) / 2; }
  };

  struct Parameter {
    double largest = 0, largest_accepted = 0, largest_width = 0;
  };

  /// The sums that `inspect` takes for each function.
  static constexpr int sums = 4;

  std::vector<Function> functions;  ///< the objective, and then the constraints
  std::vector<Parameter> parameters;
  bool has_derivatives = true;
  bool is_finite = true;
  bool has_moved = false;  ///< whether s is not zero
  bool is_boxed = false;   ///< whether every entry has two bounds
  /// How far the two points were outside the bounds. It is infinite if an entry is not finite.
  double outside = 0, accepted_outside = 0;

  /// Projects Plane::evaluated onto the bounds, and fills in the rest. The values of the functions
  /// that are not linear must be there already. With `is_first`, Plane::steepest starts anew.
  /// Collective.
  void inspect(Planes& planes, const BoundConstraints& constraints, bool is_first);

  /// Writes each function's magnitude, and returns the end of those.
  double* list_magnitudes(double* numbers) const {
    for (const Function& function : functions) *numbers++ = function.magnitude;
    return numbers;
  }

  /// The slopes of the Lagrangian with these multipliers. It has no other numbers.
  Function lagrangian(const std::vector<double>& multipliers) const;
};

}  // namespace talweg::detail
