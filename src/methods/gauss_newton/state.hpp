#pragma once

#include "methods/gauss_newton/options.hpp"
#include "rows/damped_system.hpp"
#include "rows/unknowns.hpp"

namespace talweg::detail {

/// Where a fit stands between two evaluations. Every rank has the same numbers.
struct FitState {
  /// What the next evaluation is for.
  enum class Phase {
    start,        ///< the first point, with its Jacobian
    trial,        ///< the residuals at a trial point
    jacobian,     ///< the Jacobian at `candidate`, which is accepted once that has arrived
    differences,  ///< the residuals beside `candidate`, for one column of its Jacobian
  };

  Phase phase = Phase::start;
  Ending ending = Ending::none;
  Cause cause = Cause::none;  ///< before the ending, what the rejected trials have suggested
  std::int64_t evaluations = 0, jacobians = 0, iterations = 0;
  bool has_accepted = false;
  bool needs_qr = false;  ///< Cholesky has lost too many digits

  HostVector start;      ///< the first accepted point
  HostVector asked;      ///< the point in the parameters
  HostVector accepted;   ///< the point of the model
  HostVector candidate;  ///< the best trial point of this step
  double candidate_objective = Range::unbounded;
  Standing standing{};  ///< at the accepted point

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

  std::int64_t poor_iterations = 0;  ///< in a row, that have gained far from what was predicted
  std::int64_t blocked_iterations =
      0;  ///< that have met a failed evaluation, and gained next to nothing
  double last_remaining_gain = Range::unbounded;
  double last_ratio = 0, last_rise = 0;  ///< of the last rejected trial
  bool has_changed = false;  ///< whether that has risen by as much as the longer trial before it

  // The differences.
  std::int64_t column = 0;
  std::int64_t sides_tried = 0, sides_taken = 0, retries = 0;
  double width = 0;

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
  bool is_float() const { return precision() > 1e-10; }

  /// About the relative error of a column of the Jacobian.
  double jacobian_error() const;

  /// Objectives that differ by less than this may differ in rounding alone.
  double noise() const;

  /// The size of the terms that make up the residuals: the norm of each column times its entry.
  double size_of_terms() const;

  /// About the size of the model's values: that of the first residuals, unless the start was far
  /// off.
  double range_of_residuals() const;

  /// An entry's size at the accepted point. One that comes near 0 keeps a share of its largest.
  double size_of_entry(std::int64_t i) const;

  /// The most that a step moves an entry, relative to its size.
  double reach(const HostVector& step) const;

  /// How far an entry can go downhill before it meets its bound.
  double room(std::int64_t i) const;
};

}  // namespace talweg::detail
