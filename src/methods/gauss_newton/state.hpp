#pragma once

#include "methods/gauss_newton/options.hpp"
#include "solvers/convergence/check.hpp"
#include "solvers/differences/differences.hpp"
#include "solvers/rows/damped_system.hpp"
#include "solvers/rows/unknowns.hpp"

namespace talweg::detail {

/// When to sketch, and when a sketch has served its time. These decide the path of a fit and what
/// it costs, and never its verdict.
namespace sketch {
inline constexpr int few_unknowns = 6;
inline constexpr double least_ratio = 0.25;  ///< a trial with less of its predicted gain is a miss
inline constexpr int misses_of_update = 2;   ///< in a row, before a new sketch
inline constexpr int misses_of_new = 5;      ///< in a row, before a full Jacobian
inline constexpr double most_rise = 100;  ///< of the objective, at a trial that updates the model
inline constexpr double least_promise = 1e-3;  ///< of the objective; a sketch's error is about that
}  // namespace sketch

/// Where a fit stands between two evaluations. Every rank has the same numbers.
struct FitState {
  /// What the next evaluation is for.
  enum class Phase {
    start,        ///< the first point, with its Jacobian
    trial,        ///< the residuals at a trial point
    jacobian,     ///< the Jacobian at `candidate`, which is accepted once that has arrived
    differences,  ///< the residuals beside `candidate`, for one column of its Jacobian
    checking,     ///< the residuals at a point of the Check
  };

  /// How far the model's Jacobian can be trusted. Only a full one supports a claim.
  enum class Quality {
    full,
    one_sided,  ///< its differences have one side, though the options ask for two
    sketched,   ///< see Differences
    updated,    ///< a sketch that later trials have updated
  };

  Phase phase = Phase::start;
  Ending ending = Ending::none;
  Cause cause = Cause::none;
  std::int64_t evaluations = 0, jacobians = 0, iterations = 0, trials = 0;
  bool has_accepted = false;
  Quality quality = Quality::full;
  bool needs_qr = false;  ///< Cholesky has lost too many digits

  HostVector start;      ///< the first accepted point
  HostVector asked;      ///< the point in the parameters
  HostVector accepted;   ///< the point of the model
  HostVector candidate;  ///< the best trial point of this step
  double candidate_objective = Range::unbounded;

  /// The largest size that each entry has had, and the largest norm of its column.
  HostVector largest, largest_norms;

  // The present step δ, which minimizes ‖r + Jδ‖² + λ·‖Dδ‖².
  HostVector metric;     ///< D
  HostVector scales;     ///< 1/D, or 0 where the step holds an entry
  double damping = 0;    ///< λ, or 0 before the first step
  double predicted = 0;  ///< the model's gain
  double length = 0;     ///< ‖Dδ‖
  double curvature = 0;  ///< ‖Jδ‖² / ‖Dδ‖²
  std::int64_t corrections = 0, rejections = 0;
  bool was_easy = true;  ///< whether the last iteration has needed neither of those

  bool may_sketch = true;        ///< until sketches have brought what they can
  bool has_left_sketch = false;  ///< whether the last one was made at an earlier point
  std::int64_t misses = 0;       ///< trials in a row that have brought little of their promise

  double accepted_damping = 0;                    ///< λ before any rejection
  double last_remaining_gain = Range::unbounded;  ///< of the last undamped step

  Judge judge;
  Check check;
  Diagnosis diagnosis;
  Differences differences;
  HostVector probe_line;
  HostVector
      promising_step;  ///< the undamped one, while it promises a gain and is yet to be probed
  bool has_probed_idle = false;
  /// 1 for each entry whose column has vanished in the step that has put another entry on a bound.
  HostVector switched_off;

  double objective() const { return judge.standing().objective; }

  /// Whether a point is so much lower that one-sided differences will do for the step from there.
  bool gains_fast(double lower) const {
    return has_accepted && lower < threshold::record_share * objective();
  }

  void declare(StateRecord& record);

  /// Forgets all but the counts, to start from another point or on another objective.
  void start_again();
};

/// What the parts of the method share during a step.
struct Fit {
  FitState& state;
  Linearization& model;  ///< at the accepted point
  Unknowns& unknowns;
  DampedSystem& system;
  const GaussNewtonOptions* options = nullptr;

  std::int64_t size() const { return unknowns.size(); }

  /// With a few unknowns, a Jacobian costs no more than the further steps that updates need. So a
  /// fit of those is sketched only in rounds, where a full Jacobian's second attempts are dear.
  bool has_few_unknowns() const { return size() <= sketch::few_unknowns; }

  bool is_sketching() const {
    return state.may_sketch && options->sketch && options->takes_differences() &&
           (options->batch > 1 || !has_few_unknowns());
  }

  /// Updates pay only where a sketch takes more than two rounds.
  bool updates_sketches() const {
    return is_sketching() && !has_few_unknowns() && size() > 2 * options->batch;
  }

  /// The machine epsilon of the parameters, or of the rows if that is larger.
  double precision() const;

  /// About the relative error of a column of the Jacobian.
  double jacobian_error() const;

  /// Objectives that differ by less than this may differ for no reason.
  double noise() const { return state.judge.noise(0); }

  /// Tells the Judge what rounding and the option `noise` leave in an objective of so many rows.
  void expect_noise(double objective, double terms, std::int64_t rows) const;

  /// The size of the terms that make up the residuals: the norm of each column times its entry.
  double size_of_terms() const;

  /// An entry's size at the accepted point. One that comes near 0 keeps a share of its largest.
  double size_of_entry(std::int64_t i) const;

  /// The most that a step moves an entry, relative to its size.
  double relative_step(const HostVector& step) const;

  /// How far an entry can go downhill before it meets its bound.
  double room(std::int64_t i) const;
};

}  // namespace talweg::detail
