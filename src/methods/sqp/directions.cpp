// The half of SqpSearch that leads from an accepted point to a direction, or to an ending.

#include <algorithm>
#include <cmath>
#include <utility>

#include "methods/sqp/search.hpp"

namespace talweg::detail {

SqpSearch::SqpSearch(const Setup& setup, ConstrainedState& constrained, SqpState& state,
                     int history)
    : ConstrainedSearch(
          setup, constrained,
          SqpKernels::capacity(1 + static_cast<int>(setup.constraints.size()), history),
          {1e-8, 1e-4, true}),
      own_(state),
      history_(history),
      kernels_(vectors_),
      model_(vectors_, sides_, state_, state, history) {}

Verdict SqpSearch::begin_at(Start start) {
  kernels_.accept(evaluation_, state_.multipliers, -1);
  finish_accepting(false);
  if (start != Start::same || own_.is_relaxed) {
    own_.relaxations = 0;
    own_.radius = options<SqpOptions>().first_step;
    end_relaxation();
  }
  model_.measure();
  return find_direction();
}

/// The model must have measured its columns in this step.
Verdict SqpSearch::find_direction() {
  if (own_.curvature == 0) {
    const double mean_slope = model_.column_norm(0) / std::sqrt(vectors_.unknowns());
    own_.curvature = mean_slope > 0 ? mean_slope : 1;
  }
  std::optional<Outlook> outlook = model_.solve(feasibility());
  if (own_.pairs > 0 && !(outlook && std::isfinite(outlook->length))) {
    forget_pairs();  // they may have made the subproblem too hard to solve
    outlook = model_.solve(feasibility());
  }
  if (!outlook) {
    relax();
    outlook = model_.solve(feasibility());
  }
  if (!outlook || !std::isfinite(outlook->length)) return conclude(Cause::rounding);
  if (own_.is_relaxed) return judge_relaxed(*outlook);
  merit().raise_penalties();
  if (const auto verdict = judge(*outlook, std::abs(merit().slope()) / 2)) return *verdict;
  if (!judge_.has_stalled()) return begin_line_search(*outlook);
  if (feasibility().is_feasible(1e3)) return conclude(Cause::rough_objective);
  relax();
  return find_direction();
}

Verdict SqpSearch::judge_relaxed(const Outlook& outlook) {
  record(outlook);
  const bool is_settled =
      outlook.relative_step <= 1e-6 || -merit().slope() <= 1e-10 * square(merit().violation_norm());
  if (is_settled && std::exchange(own_.objective_weight, 0) > 0) return find_direction();
  const bool is_minimum = is_settled && own_.pairs > 1 && violation_is_stationary(outlook);
  if (!is_minimum && outlook.relative_step > 0 && !judge_.has_stalled())
    return begin_line_search(outlook);
  return give_up_on_constraints();
}

/// The line search has found nothing. A simpler model may, or a relaxed one.
Verdict SqpSearch::retry(Cause cause) {
  const bool may_be_noise = cause == Cause::rough_objective && !judge_.noise.is_current();
  const bool is_near = constrained_.relative_step <= threshold::least_travel;
  if (state_.diagnosis.has_jumped() || (feasibility().is_feasible() && (is_near || may_be_noise)))
    return conclude(cause);
  const bool had_pairs = own_.pairs > 0;
  if (!had_pairs && (feasibility().is_feasible() || cause == Cause::failed_evaluations))
    return conclude(cause);
  forget_pairs();
  model_.measure();
  if (had_pairs) return find_direction();
  if (!own_.is_relaxed) {
    relax();
  } else if (std::exchange(own_.objective_weight, 0) == 0) {
    return give_up_on_constraints();
  }
  return find_direction();
}

/// After an iteration. Far from where they can be met, the linearized constraints can call for ever
/// longer steps, of which ever less is any good.
void SqpSearch::review_relaxation(bool was_step_short) {
  own_.short_steps = was_step_short ? own_.short_steps + 1 : 0;
  if (!own_.is_relaxed) {
    if (own_.short_steps >= 3 && !feasibility().is_feasible()) relax();
    return;
  }
  const double violation = merit().violation_norm();
  own_.objective_weight /= 10;
  if (own_.objective_weight * model_.column_norm(0) < 1e-8 * violation) own_.objective_weight = 0;
  if (violation <= own_.violation_goal || feasibility().is_feasible()) end_relaxation();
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
        norm > 0 ? norm
                 : std::max({feasibility().violation(k), std::abs(state_.values[k]), 1e-150});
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
