#pragma once

#include <optional>

#include "methods/gauss_newton/steps.hpp"

namespace talweg::detail {

/// What a fit offers to the Judge, and the lines along which a Check probes it. A damped step is
/// short wherever λ is large, so the evidence is the undamped one.
///
/// After the line along the gradient come the entries whose columns are 0, and last the undamped
/// step, if it still promises a gain.
class FitEvidence final : public ProbeLine {
 public:
  /// What the undamped step would do.
  struct Undamped : Evidence {
    double damping;  ///< the λ that stands in for 0
  };

  FitEvidence(Fit& fit, DampedSteps& steps) : fit_(fit), state_(fit.state), steps_(steps) {}

  /// Measures a new model, and tells the Judge. `relative_step` is that of the step to its point.
  void arrive(double objective, double relative_step, bool is_new_problem);

  /// Returns nothing if that needs a model by QR. Collective.
  std::optional<Undamped> undamped();

  /// Whether a valley has led far from the start. Collective.
  bool has_run_off();

  Check::Subject subject();

  /// What the objective has done from the accepted point to that one. The model gives the slopes.
  /// Collective.
  Sample sample(const HostVector& point, double objective);

  Aim aim(Entries which) override;
  void place(double distance) override;

 private:
  bool is_free(std::int64_t i) const;
  bool is_idle(std::int64_t i) const;
  double probe_size(std::int64_t i) const;
  double move_of(std::int64_t i, Entries which) const;

  Fit& fit_;
  FitState& state_;
  DampedSteps& steps_;
  HostVector scales_, zeros_, step_;
  std::vector<double> objective_{0}, weight_{1};
};

}  // namespace talweg::detail
