// The half of SqpSearch that leads from an accepted point to a direction, or to an ending.

#include <algorithm>
#include <cmath>
#include <utility>

#include "methods/sqp/search.hpp"

namespace talweg::detail {

SqpSearch::SqpSearch(const Executor& executor, const std::vector<Batch>& batches,
                     const BoundConstraints& constraints, ConstrainedState& search, SqpState& state,
                     int history)
    : ConstrainedSearch(executor, batches, constraints, search,
                        SqpKernels::capacity(1 + static_cast<int>(constraints.size()), history),
                        {1e-8, 1e-4}),
      own_(state),
      history_(history),
      kernels_(planes_),
      model_(planes_, sides_, search, state, history) {}

Ending SqpSearch::begin(Start start) {
  kernels_.accept(evaluation_, state_.multipliers, -1);
  record_accepted(false);
  if (start != Start::same || own_.is_relaxed) {
    own_.relaxations = 0;
    own_.radius = options<SqpOptions>().first_step;
    end_relaxation();
  }
  model_.measure();
  return aim();
}

/// The model must have measured its columns in this step.
Ending SqpSearch::aim() {
  if (own_.curvature == 0) {
    const double mean_slope = model_.column_norm(0) / std::sqrt(planes_.unknowns());
    own_.curvature = mean_slope > 0 ? mean_slope : 1;
  }
  std::optional<Outlook> outlook = model_.solve(verdicts());
  if (own_.pairs > 0 && !(outlook && std::isfinite(outlook->length))) {
    forget_pairs();  // they may have made the subproblem too hard to solve
    outlook = model_.solve(verdicts());
  }
  if (!outlook) {
    relax();
    outlook = model_.solve(verdicts());
  }
  if (!outlook || !std::isfinite(outlook->length)) return verdicts().give_up(Cause::rounding);
  if (own_.is_relaxed) return judge_relaxed(*outlook);
  if (const Ending ending = verdicts().judge(*outlook); ending != Ending::none) return ending;
  if (!verdicts().has_stalled()) return begin_line_search(*outlook);
  if (verdicts().is_feasible(1e3)) return verdicts().give_up(Cause::rough_objective);
  relax();
  return aim();
}

Ending SqpSearch::judge_relaxed(const Outlook& outlook) {
  verdicts().record(outlook);
  const bool is_settled =
      outlook.reach <= 1e-6 || -merit().slope() <= 1e-10 * square(merit().violation_norm());
  if (is_settled && std::exchange(own_.objective_weight, 0) > 0) return aim();
  const bool is_minimum =
      is_settled && own_.pairs > 1 && verdicts().violation_is_stationary(outlook);
  if (!is_minimum && outlook.reach > 0 && !verdicts().has_stalled())
    return begin_line_search(outlook);
  return verdicts().give_up_on_constraints();
}

/// The line search has found nothing. A simpler model may, or a relaxed one.
Ending SqpSearch::give_up(Cause cause) {
  if (verdicts().minimum_is_near() && !own_.is_relaxed) return verdicts().give_up(cause);
  const bool had_pairs = own_.pairs > 0;
  if (!had_pairs && (verdicts().is_feasible() || cause == Cause::failed_evaluations))
    return verdicts().give_up(cause);
  forget_pairs();
  model_.measure();
  if (had_pairs) return aim();
  if (!own_.is_relaxed) {
    relax();
  } else if (std::exchange(own_.objective_weight, 0) == 0) {
    return verdicts().give_up_on_constraints();
  }
  return aim();
}

/// After an iteration. Far from where they can be met, the linearized constraints can call for ever
/// longer steps, of which ever less is any good.
void SqpSearch::review_relaxation(bool was_step_short) {
  own_.short_steps = was_step_short ? own_.short_steps + 1 : 0;
  if (!own_.is_relaxed) {
    if (own_.short_steps >= 3 && !verdicts().is_feasible()) relax();
    return;
  }
  const double violation = merit().violation_norm();
  own_.objective_weight /= 10;
  if (own_.objective_weight * model_.column_norm(0) < 1e-8 * violation) own_.objective_weight = 0;
  if (violation <= own_.violation_goal || verdicts().is_feasible()) end_relaxation();
}

/// Each time, the objective starts with less weight, and the violation has to fall further.
void SqpSearch::relax() {
  forget_pairs();
  forget_records();
  own_.is_relaxed = true;
  own_.relaxations += 1;
  own_.radius = std::max(own_.radius, options<SqpOptions>().first_step);
  for (int k = 1; k < functions(); ++k) {
    const double norm = model_.column_norm(k);
    own_.scales[k] =
        norm > 0 ? norm : std::max({verdicts().violation(k), std::abs(state_.values[k]), 1e-150});
    state_.multipliers[k] = 0;
  }
  const double violation = merit().violation_norm();
  const double slope = model_.column_norm(0);
  own_.violation_goal = std::pow(0.1, static_cast<double>(own_.relaxations)) * violation;
  own_.objective_weight = slope > 0 ? own_.violation_goal / slope : 0;
  own_.curvature = 0.1 * std::clamp(violation, 1e-6, 1.0);
}

void SqpSearch::end_relaxation() {
  forget_pairs();
  forget_records();
  own_.is_relaxed = false;
  own_.objective_weight = 1;
  own_.curvature = 0;
  std::fill(own_.penalties.begin(), own_.penalties.end(), 0.0);
  std::fill(state_.multipliers.begin(), state_.multipliers.end(), 0.0);
}

void SqpSearch::forget_pairs() {
  own_.pairs = own_.next_slot = own_.earlier_points = own_.short_steps = 0;
}

}  // namespace talweg::detail
