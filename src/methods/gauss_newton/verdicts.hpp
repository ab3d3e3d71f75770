#pragma once

#include <optional>

#include "methods/gauss_newton/steps.hpp"

namespace talweg::detail {

/// Decides whether a fit has ended. A damped step is short wherever λ is large, so a verdict rests
/// on the undamped one. docs/least-squares.md explains the rules.
class FitVerdicts {
 public:
  /// What the undamped step would do.
  struct Remainder {
    double gain, reach;
    double damping;  ///< the λ that stands in for 0
  };

  FitVerdicts(Fit& fit, DampedSteps& steps) : fit_(fit), state_(fit.state), steps_(steps) {}

  /// Notes what an iteration has gained.
  void note_gain(double gain);

  /// Measures the gradient of a new model, and returns the ending that is due there, if any.
  Ending arrive();

  /// Whether the planned step is so small that the fit may be over.
  bool may_be_over() const;

  /// Returns nothing if that needs a model by QR. Collective.
  std::optional<Remainder> remainder();

  /// The verdict before a trial.
  Ending before_trial(const Remainder& left);

  /// Notes what a trial whose objective has risen by `rise` suggests of the cause.
  void note_rejection(double rise);

  /// Whether the rejected step, of this reach, was small enough to call for a verdict.
  bool is_small(double reach) const;

  /// The verdict after a rejection. `is_stuck` says that no shorter step is worth a trial.
  Ending after_rejection(const Remainder& left, bool is_stuck);

  /// Gives an ending its cause, and withdraws a claim of convergence on a plateau.
  Ending confirm(Ending ending);

 private:
  double step_tolerance() const;
  double rounding_reach() const { return fit_.is_float() ? 1e-3 : 1e-6; }
  bool is_free(std::int64_t i) const;
  bool is_stationary() const;
  bool has_run_off() const;
  bool is_on_plateau() const;

  Fit& fit_;
  FitState& state_;
  DampedSteps& steps_;
  HostVector scales_, zeros_, step_;
};

}  // namespace talweg::detail
