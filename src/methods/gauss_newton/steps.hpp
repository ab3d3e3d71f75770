#pragma once

#include "methods/gauss_newton/state.hpp"

namespace talweg::detail {

/// Chooses the trial points, and the damping λ that sets their distance. Its calls are collective,
/// and leave the point in FitState::asked.
class DampedSteps {
 public:
  explicit DampedSteps(Fit& fit) : fit_(fit), state_(fit.state) {}

  /// Brings the metric D up to date with a new model. The gradient is that of the last point, if
  /// any.
  void update_metric(const HostVector* gradient_before);

  /// Plans a step with the present damping, within the bounds and `max_step`.
  void plan();

  /// Plans the step again after a rejection, at a half, then a quarter of the length, and so on.
  void shorten();

  /// Bends the step, by what the residuals at its end have shown of their curvature. Returns false
  /// if the bend is too large to trust.
  bool correct(const TrialRows& trial);

  /// Adapts the damping, after a step has brought this share of its predicted gain.
  void adapt(double ratio);

  /// The step to FitState::asked, after `plan` or `shorten`.
  const HostVector& step() const { return step_; }

  /// Has the system factorised. Once Cholesky's pivots keep less than `least_share`, it changes
  /// to QR, at once if the model's form allows, and otherwise from the next model on. Returns what
  /// the pivots have kept.
  double factor(const HostVector& scales, double damping, double least_share);

 private:
  void limit_to_box();
  void limit_first_step();
  bool solve_in_box();
  void measure_step();
  void free_entries();

  /// Changes λ so that a step along the present one becomes about `divisor` times shorter.
  double damping_to_divide_step(double divisor) const;

  Fit& fit_;
  FitState& state_;
  HostVector lower_, upper_, move_, step_;
};

}  // namespace talweg::detail
