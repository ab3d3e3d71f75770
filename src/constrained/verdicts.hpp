#pragma once

#include "constrained/options.hpp"
#include "constrained/outlook.hpp"
#include "constrained/state.hpp"

namespace talweg::detail {

/// The stopping rules of a search with constraints. Apart from the tolerances that the caller sets,
/// every threshold compares two quantities of the same unit. docs/constraints.md explains them.
/// Functions are numbered as in ConstrainedState, and all that is said concerns the accepted point.
class Verdicts {
 public:
  /// What differs between the methods.
  struct Habits {
    double optimality_tolerance;  ///< the default, in double
    /// The share of a constraint's tolerance that is worth another evaluation to get within.
    double polish;
  };

  Verdicts(const ConstrainedOptions& options, const BoundConstraints& constraints,
           ConstrainedState& state, double precision, Habits habits)
      : options_(options),
        constraints_(constraints),
        state_(state),
        precision_(precision),
        habits_(habits) {}

  /// Values of the function that differ by less than this may differ in rounding or noise alone.
  double noise(int function) const;

  double violation(int function) const {
    return constraints_[function - 1].violation(state_.values[function]);
  }

  /// The largest violation that still meets the constraint, with `share` of the tolerance.
  double allowed_violation(int function, double share = 1) const;
  bool is_feasible(double share = 1) const;
  bool is_far_from_feasible() const { return !is_feasible(is_float() ? 100 : 1e4); }

  /// Judges the point, once after it has been accepted.
  Ending judge(const Outlook& outlook);

  /// Takes note of a point that is not to be judged.
  void record(const Outlook& outlook);

  /// Whether the run has gone for long without a new low in any measure.
  bool has_stalled() const;

  /// Whether the step from here is so short, and the gradient has fallen so far, that this is a
  /// minimum if nothing lower can be found.
  bool minimum_is_near() const;

  /// The ending of a search that can go no further, for that cause.
  Ending give_up(Cause cause);

  /// The ending of a search that cannot lower the violations any further.
  Ending give_up_on_constraints();

  /// Whether the multipliers balance the violated constraints' gradients, or those vanish.
  bool violation_is_stationary(const Outlook& outlook) const;

 private:
  bool is_float() const { return precision_ > 1e-10; }
  double step_tolerance() const;
  double optimality_tolerance() const;
  double slack(int function) const;
  double measure(const Outlook& outlook);
  void count_stall(double gap);
  Ending judge_steps(double gap, double terms);

  const ConstrainedOptions& options_;
  const BoundConstraints& constraints_;
  ConstrainedState& state_;
  double precision_;
  Habits habits_;
};

}  // namespace talweg::detail
