#pragma once

#include "methods/gauss_newton/options.hpp"
#include "solvers/convergence/check.hpp"
#include "solvers/differences/differences.hpp"
#include "solvers/rows/damped_system.hpp"
#include "solvers/rows/unknowns.hpp"

namespace talweg::detail {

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

  Phase phase = Phase::start;
  Ending ending = Ending::none;
  Cause cause = Cause::none;
  std::int64_t evaluations = 0, jacobians = 0, iterations = 0;
  bool has_accepted = false;
  bool is_model_rough = false;  ///< its differences have one side, though the options ask for two
  bool needs_qr = false;        ///< Cholesky has lost too many digits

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

  /// Whether the candidate is so much lower that a rough Jacobian will do for the next step.
  bool is_gaining_fast() const {
    return has_accepted && candidate_objective < threshold::record_share * objective();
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
