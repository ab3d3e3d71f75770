#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include <talweg/constraints.hpp>

namespace talweg {

/// Whether a method has more to do. Element-wise methods never stop by themselves.
enum class Status : int {
  running = 0,    ///< it wants another step
  converged = 1,  ///< it is at a minimum, or has met a tolerance
  stopped = 2,    ///< it has ended without converging
};

/// What the next step must bring. docs/solvers.md shows how to answer requests.
enum class Request : int {
  none = 0,        ///< the solver has ended; another step would start it again
  evaluation = 1,  ///< the objective or the residuals at the parameters' values, with derivatives
  objective = 2,   ///< the objective alone; only Optimizer::loss_function is asked for this
  product = 3,     ///< the Hessian or the Gauss-Newton matrix, times a direction
  preconditioner = 4,  ///< the preconditioner, times a direction
  residuals = 5,       ///< the residuals at the parameters' values, without their Jacobian
  values = 6,  ///< the objective and the constraints at the parameters' values, without gradients
  differences = 7,  ///< the same, where only the functions without a gradient array are read
};

/// Why a solver has ended. docs/scaling-and-stopping.md says more.
enum class Ending : int {
  none = 0,                 ///< it has not ended
  gradient_tolerance = 1,   ///< converged: no entry of the projected gradient is above that option
  objective_tolerance = 2,  ///< converged: an iteration has gained less than that share
  max_evaluations = 3,      ///< stopped: that budget is spent
  no_progress = 4,          ///< stopped: it finds nothing lower, for StepReport::cause
  failed_start = 5,         ///< stopped: the start, its objective or its gradient is not finite
  step_tolerance = 6,       ///< converged: the parameters have settled, and the gradient has fallen
  rounding = 7,             ///< converged: it is at a minimum, as nearly as rounding allows
  gradient_share = 8,       ///< converged: the gradient has fallen to that share of the first
  objective_share = 9,      ///< converged: the objective has fallen to that share of the first
  unbounded = 10,           ///< stopped: the objective seems to fall without limit
  objective_changed = 11,   ///< stopped: the objective is no longer the one that it was minimizing
  infeasible = 12,  ///< stopped: no point nearby meets the constraints, or comes nearer to that
  optimality_tolerance = 13,  ///< converged: the constraints' gradients balance the objective's
  target_misfit = 14,         ///< converged: the misfit has fallen to that option
};

/// The likely cause of Ending::no_progress.
enum class Cause : int {
  none = 0,                ///< there is no such ending
  wrong_gradient = 1,      ///< the objective rises where the gradient says that it falls
  failed_evaluations = 2,  ///< the way downhill leads to NaN or Inf
  rough_objective = 3,     ///< the objective has noise, jumps or kinks
  rounding = 4,            ///< rounding hides any further gain, but no minimum has shown
  tolerance_too_small =
      5,          ///< it is at a minimum, but rounding keeps the gradient above its tolerance
  no_effect = 6,  ///< some entries change nothing here, so this may be a plateau
};

/// The enumerator's name.
const char* name_of(Ending ending);

/// The enumerator's name.
const char* name_of(Cause cause);

/// The status that goes with an ending.
Status status_of(Ending ending);

/// What one call of Optimizer::step did. Every rank gets the same report.
struct StepReport {
  /// What a field holds if this step has not worked it out.
  static constexpr double unknown = std::numeric_limits<double>::quiet_NaN();

  Status status = Status::running;     ///< whether to go on
  std::int64_t step = 0;               ///< steps completed, this one included unless it was skipped
  bool skipped = false;                ///< a gradient was not finite, under `nonfinite=skip`
  double objective = unknown;          ///< reduced over ranks; NaN if none was given
  double gradient_norm = unknown;      ///< before `clip_norm`; NaN if nothing needed it measured
  double clip_factor = 1;              ///< what `clip_norm` multiplied the gradients by
  double lr = unknown;                 ///< the optimizer's own learning rate, after its schedule
  std::int64_t updated = 0;            ///< parameters that were updated
  std::int64_t absent = 0;             ///< parameters that had no gradient on any rank
  bool replicas_equal = true;          ///< false between the averagings of post-local SGD
  std::int64_t roots_computed = 0;     ///< roots or bases of a matrix method that took effect
  std::int64_t roots_skipped = 0;      ///< roots whose old basis was within `refresh_tolerance`
  std::int64_t roots_failed = 0;       ///< roots that failed, so that the previous ones stay
  std::int64_t blocks_overflowed = 0;  ///< blocks that stayed, because their direction overflowed

  // From K-FAC, which also sets `lr` to the rate that it used.
  double momentum = unknown;         ///< the momentum that it used
  double damping = unknown;          ///< the damping that it used
  double reduction_ratio = unknown;  ///< the actual change over the model's, where damping adapts
  bool rejected = false;  ///< the step would have raised the loss, so the layers have not moved

  // From a solver that ends by itself. Once it has ended, `objective` is that of the point it
  // leaves in the parameters.
  Ending ending = Ending::none;           ///< why, once it has ended
  std::int64_t iterations = 0;            ///< points accepted so far, after the first
  bool accepted = false;                  ///< whether the point just evaluated was accepted
  double best_objective = unknown;        ///< at the last accepted point
  double projected_gradient = unknown;    ///< the projected gradient's largest entry there
  Cause cause = Cause::none;              ///< of Ending::no_progress
  std::int64_t evaluations = 0;           ///< with or without derivatives, since the last restart
  std::int64_t products = 0;              ///< with the caller's curvature, since the last restart
  Request request = Request::evaluation;  ///< what the next step must bring
  std::int64_t jacobians = 0;             ///< that Gauss-Newton has used, since the last restart

  // From a solver that takes constraints. Like `best_objective`, these describe the last accepted
  // point. Its `projected_gradient` is that of the Lagrangian.
  ConstraintReports constraints;  ///< each constraint's value, multiplier and violation
  double violation = unknown;     ///< the largest violation, in that constraint's own unit
  double optimality = unknown;  ///< the optimality error, which has no unit and is 0 at a solution

  /// From stochastic reconfiguration: the variance of the local energies, whose mean is
  /// `objective`.
  double variance = unknown;

  /// Whether its conjugate gradients have spent `max_cg_iterations` before reaching their
  /// tolerance, so that the step was taken along an approximate direction.
  bool solve_unfinished = false;

  /// Whether the method wants another step.
  bool running() const { return status == Status::running; }

  /// The status and the ending in words, with the likely cause and what to do about it.
  std::string text() const;
};

/// What an optimizer allocates on one rank, in bytes.
struct MemoryEstimate {
  std::int64_t state_bytes = 0;    ///< exactly what Optimizer::state_bytes will say
  std::int64_t scratch_bytes = 0;  ///< about what solvers and matrix methods need beside it
};

/// How a checkpoint was written. It is the same on every rank.
struct SaveReport {
  int writers = 0;  ///< how many ranks had the file open; 0 before the first save
  /// Empty unless all ranks should have written and could not. It then says why, in a sentence.
  std::string fallback;
};

}  // namespace talweg
