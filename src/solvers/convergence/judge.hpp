#pragma once

#include <talweg/report.hpp>

#include "solvers/convergence/diagnosis.hpp"
#include "solvers/convergence/noise.hpp"
#include "solvers/convergence/options.hpp"

namespace talweg::detail {

/// An ending with its cause.
struct Verdict {
  Ending ending = Ending::none;
  Cause cause = Cause::none;

  static Verdict stop(Cause cause) { return {Ending::no_progress, cause}; }
  explicit operator bool() const { return ending != Ending::none; }
};

/// What is known of an accepted point. With constraints, the gradient is the Lagrangian's.
struct Standing {
  double objective = 0;
  double gradient_norm = 0;       ///< over the entries that no bound holds
  double projected_gradient = 0;  ///< its largest entry
  double relative_step = 0;       ///< of the step that has led here
  bool was_cut_short = false;     ///< whether something but the model has limited that step
  bool is_feasible = true;
  double log_violation = 0;  ///< the sum of the logarithms of the violations
};

/// What a method's undamped model still expects. A method without such a model offers none.
struct Evidence {
  double relative_step = Range::unbounded;
  double predicted_decrease = Range::unbounded;
  /// A model that is learned from steps may not have met the softest direction yet. That shows only
  /// by going on, as a gradient that stays.
  bool is_learned = false;
};

/// Follows a run, and says which ending its evidence supports. A claim of convergence that is not
/// the caller's own definition must then pass a Check. docs/scaling-and-stopping.md has the rule.
class Judge {
 public:
  Noise noise;

  /// Comes first in each step. `precision` is the parameters' machine epsilon. With logarithms, the
  /// gradient is not in the units of the caller's tolerance, so the run goes on to the limit.
  void prepare(const SolverOptions& options, double precision, bool has_logarithms = false) {
    gradient_tolerance_ = has_logarithms ? 0 : options.gradient_tolerance;
    options_ = &options;
    precision_ = precision;
  }

  const SolverOptions& options() const { return *options_; }
  double precision() const { return precision_; }

  /// Starts on a new problem. `variation` is the sum of each derivative times its entry's size.
  void begin(double objective, double variation);

  /// Takes note of an accepted point.
  void arrive(const Standing& at);

  /// Counts progress anew, because the functions or the way of searching have changed.
  void forget_records();

  /// The ending whose tolerance on the gradient or the misfit the point meets, if any.
  Ending tolerance_met(double misfit) const;
  Ending tolerance_met() const { return tolerance_met(at_.objective); }

  /// Whether that ending says no more than that a number of the caller's has been reached.
  bool is_callers_definition(Ending ending) const;

  /// The stop of a search whose trials have gone wrong in a way that probes could only confirm.
  Verdict evident_stop(const Diagnosis& diagnosis, Cause suspected, bool takes_differences) const;

  /// The ending that the evidence supports, if any.
  Ending claim(const Evidence& evidence) const;

  /// Whether a step of that length and gain is not worth taking, for that claim.
  bool is_negligible(const Evidence& step, Ending claim) const;

  /// Whether the objective is 0 beside what it is a relative step of 1 away. Near a singular
  /// minimum, steps stay long well after that.
  bool has_vanished(double further_away) const;

  /// The largest gain that the claim allows to be left, apart from noise.
  double negligible_gain(Ending claim) const;

  /// It is 0 if the caller's other tolerances ask for all attainable accuracy.
  double step_tolerance() const;

  /// The relative step of a first probe.
  double probe_step() const {
    return threshold::probe_length * threshold::default_tolerance(precision_);
  }

  bool is_idle(double relative_step) const {
    return relative_step <= threshold::idle_step * precision_;
  }

  /// The iterations since the last progress, and whether those are half of a stall, or a whole one.
  std::int64_t stalled_iterations() const { return stalled_; }
  bool is_halfway_to_stall() const { return stalled_ == patience() / 2; }
  bool has_stalled() const { return stalled_ >= patience(); }

  /// A Check has refuted a claim. Returns whether the run may go on.
  bool allows_another_try();

  /// Whether the objective falls without limit. `growth` is how many times its first size some
  /// parameter has become. A step `is_straight` if `max_step` has cut it, and it shows no
  /// curvature.
  bool has_diverged(double growth, bool is_straight);

  /// The same question, for a search that can go no further for that cause.
  bool has_run_off(double growth, Cause cause) const;

  /// A mismatch between values and slopes that is no larger may be noise, and is not a jump.
  double least_jump() const;

  const Standing& standing() const { return at_; }
  double first_objective() const { return first_objective_; }
  double lowest_objective() const { return lowest_seen_; }
  double first_gradient() const { return first_gradient_; }

  /// With constraints, the objective may have risen before it has fallen.
  double gain_so_far() const {
    return std::max(std::abs(first_objective_ - at_.objective), highest_seen_ - at_.objective);
  }

  void declare(StateRecord& record);

 private:
  static constexpr double none_yet = std::numeric_limits<double>::max();

  std::int64_t patience() const;

  const SolverOptions* options_ = nullptr;
  double precision_ = 0, gradient_tolerance_ = 0;

  Standing at_;
  double last_gain_ = none_yet, lowest_seen_ = none_yet, highest_seen_ = -none_yet;
  double first_objective_ = 0, first_gradient_ = 0, first_variation_ = 0;
  double lowest_ = none_yet, least_gradient_ = none_yet, least_violation_ = none_yet;
  double nearby_objective_ = 0, nearby_travel_ = 0;  ///< at most a relative step of 1 ago
  double travel_ = 0;  ///< the sum of the relative steps since the objective's last record
  std::int64_t arrivals_ = 0, stalled_ = 0, straight_ = 0, refutations_ = 0;
  std::int64_t short_steps_ = 0;  ///< in a row within the step tolerance, but for those that grew
};

}  // namespace talweg::detail
