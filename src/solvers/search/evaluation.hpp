#pragma once

#include "solvers/convergence/diagnosis.hpp"
#include "solvers/convergence/sizes.hpp"

namespace talweg::detail {

/// What the caller has brought to a step, beside what is known of the accepted point. s is the step
/// from that point to the evaluated one.
struct Evaluation {
  struct Function {
    double slope_before = 0, slope_after = 0;  ///< the two points' gradients, times s
    double magnitude = 0;                      ///< Σ |gradient|·|x|
    double guessed_slope = 0;  ///< Σ |gradient|, over the entries whose size has to be guessed

    /// The change of the value that the two slopes suggest.
    double estimated_change() const { return (slope_before + slope_after) / 2; }
  };

  /// The sums that InspectEvaluation takes for each function. A linear function has no use for a
  /// second slope, so that sum holds its value.
  enum Sum { before_sum, after_sum, linear_value = after_sum, magnitude_sum, guessed_sum, sums };
  enum Maximum { outside_most, accepted_outside_most, largest_most, step_most, width_most, maxima };

  std::vector<double> values;  ///< the objective, and then the constraints
  std::vector<Function> functions;
  Sizes::Extents parameters;
  bool has_derivatives = true;
  bool is_finite = true;
  bool is_boxed = false;     ///< whether every entry has two bounds
  double relative_step = 0;  ///< the largest entry of s over its size
  /// How far the two points are outside the bounds. It is infinite if an entry is not finite.
  double outside = 0, accepted_outside = 0;

  bool has_moved() const { return relative_step > 0; }

  /// Fills in all but the values of the functions that are not linear. Collective.
  void inspect(Vectors& vectors, const BoundConstraints& constraints);

  /// The second half of that, after a pass that has begun with InspectEvaluation.
  void read_sums(const Vectors& vectors, const BoundConstraints& constraints);

  /// Writes each function's magnitude, and returns the end of those.
  double* list_magnitudes(double* numbers) const {
    for (const Function& function : functions) *numbers++ = function.magnitude;
    return numbers;
  }

  /// What one function has done since it had the value `before`.
  Sample sample(int function, double before) const;

  /// The same for the Lagrangian with these multipliers.
  Sample lagrangian(const std::vector<double>& multipliers,
                    const std::vector<double>& before) const;
};

}  // namespace talweg::detail
