// The half of DescentSearch that leads from an evaluation to an accepted point.

#include <cmath>
#include <utility>

#include "solvers/search/descent_search.hpp"
#include "solvers/search/points.hpp"

namespace talweg::detail {
namespace {

using Decision = LineSearch::Decision;

/// For so long after a trial has failed or hit a corner, trials are checked for being that point.
constexpr std::int64_t evaluations_to_watch = 100;

/// Trials within so many roundings of the accepted point may be ones that have been evaluated.
constexpr double few_roundings = 1e3;

}  // namespace

void DescentSearch::inspect() {
  descent_.is_last_evaluated = false;
  if (!evaluation_.has_derivatives) return Search::inspect();
  measure(Vector::evaluated_gradient, state_.is_searching && !state_.check.is_open());
  evaluation_.read_sums(vectors_, constraints_);
}

Verdict DescentSearch::begin(Start start) {
  const Stage stage = std::exchange(descent_.stage, Stage::evaluating);
  if (start == Start::same && stage == Stage::returning) {
    descent_.is_last_evaluated = true;
    return find_direction(descent_.purpose);
  }
  const bool is_new_problem = start == Start::first || start == Start::changed;
  if (start == Start::changed) forget_curvature();
  if (is_new_problem) {
    descent_.is_relative = descent_.is_relative && has_curvature();
    descent_.visited = {};
    descent_.last_length = 0;
    begin_problem();
  }
  if (start == Start::probed) {
    // The model has missed this gain, most likely because its metric has hidden some entries.
    descent_.is_relative = !descent_.is_relative;
  }
  const bool was_checked =
      start == Start::same && state_.verdict.ending == Ending::rounding &&
      vectors_.largest(MeasuredStep::projected_gradient) == judge_.standing().projected_gradient;
  if (was_checked) return state_.verdict;
  descent_.line = {};
  return accept({Vector::evaluated_gradient, is_new_problem, false, 1});
}

Verdict DescentSearch::take_product() {
  if (std::exchange(descent_.stage, Stage::evaluating) == Stage::aiming)
    return await_direction(continue_direction());
  continue_arrival();
  return arrive();
}

Verdict DescentSearch::judge_trial() {
  const auto& own = options<DescentOptions>();
  LineSearch& line = descent_.line;
  const Sample sample = evaluation_.sample(0, state_.values[0]);
  const double slope =
      evaluation_.is_finite ? vectors_.sum(MeasuredStep::path_slope) : sample.change;
  const LineSearch::Trial trial{sample.change, slope, sample.by_first_slope,
                                evaluation_.functions[0].estimated_change()};
  const double noise = judge_.noise(0);
  const bool has_run_off =
      sizes_.growth(evaluation_.parameters) > threshold::diverged && trial.value < 0;
  // Where the slopes decide, the values may rise within the noise, but not without limit.
  const double highest = std::min(judge_.first_objective(), judge_.lowest_objective() + noise);
  const double step = line.step;
  Decision decision =
      line.judge(trial, {own.sufficient_decrease, own.curvature_condition,
                         is_last_evaluation() || has_run_off ? 1 : own.max_line_search, noise,
                         std::max(0.0, highest - state_.values[0])});
  if (decision == Decision::accept)
    return accept({Vector::evaluated_gradient, false, true, line.curvature_share(trial, noise)});
  if (!line.has_kept() && line.is_bracketed && diagnose(sample)) decision = Decision::give_up;
  if (decision == Decision::try_again && (trial.slope == 0 || !std::isfinite(trial.slope))) {
    descent_.visited.add(hash_of_move(vectors_, step));
    descent_.watch_until = state_.evaluations + evaluations_to_watch;
  }
  return follow(decision);
}

/// Acts on any decision other than to accept the trial.
Verdict DescentSearch::follow(Decision decision) {
  if (decision == Decision::keep_and_retry) {
    vectors_.combine(work_vector, {{Vector::evaluated_gradient, 1}});
    descent_.kept_objective = evaluation_.values[0];
  }
  const bool goes_on = decision == Decision::keep_and_retry || decision == Decision::try_again;
  if (goes_on && place_trial()) return {};
  if (descent_.line.has_kept()) return accept_kept();
  return is_last_evaluation() ? Verdict{Ending::max_evaluations} : retry(state_.diagnosis.cause());
}

/// Accepts an earlier trial. Its gradient was kept, so it needs no second evaluation.
Verdict DescentSearch::accept_kept() {
  LineSearch& line = descent_.line;
  line.step = line.kept.step;
  move_along(vectors_, line.step);
  vectors_.publish();
  evaluation_.values[0] = descent_.kept_objective;
  evaluation_.has_derivatives = true;
  measure(work_vector, true);
  evaluation_.read_sums(vectors_, constraints_);
  const double error = std::abs(evaluation_.functions[0].slope_before - line.kept_predicted);
  if (error <= std::sqrt(vectors_.precision()) * std::abs(line.kept_predicted))
    return accept({work_vector, false, true, 1});
  // The caller has changed the bounds or `max_step` since, so that step now leads elsewhere.
  descent_.visited = {};
  return ask_for_accepted();
}

Verdict DescentSearch::accept(Arrival arrival) {
  const LineSearch& line = descent_.line;
  const double common = sizes_.is_scaled() ? vectors_.facts(0).common_factor : 1;
  arrival.gradient_norm = std::sqrt(vectors_.sum(MeasuredStep::gradient_square)) / common;
  const Standing standing{evaluation_.values[0], arrival.gradient_norm,
                          vectors_.largest(MeasuredStep::projected_gradient),
                          arrival.has_step ? evaluation_.relative_step : 0,
                          line.is_blocked() || line.is_capped()};
  const bool is_straight = line.is_capped() && evaluation_.functions[0].slope_after <=
                                                   evaluation_.functions[0].slope_before;
  if (arrival.has_step) {
    descent_.last_length = line.step * line.length;
    arrival.has_new_unit = sizes_.adopt_first_moves(evaluation_.parameters);
    if (arrival.has_new_unit) descent_.last_length = 1;
    sizes_.accept(evaluation_.parameters);
  }
  descent_.is_last_evaluated = arrival.gradient != work_vector;
  descent_.is_relative = descent_.is_relative && !(has_preconditioner() && arrival.has_step);
  descent_.total_weight = conditions().total_weight;
  descent_.failed_searches = 0;
  const Request request = accept_point(arrival);
  record_accepted(arrival.has_step, descent_.is_last_evaluated);
  judge_.arrive(standing);
  if (arrival.has_step && has_diverged(is_straight)) return {Ending::unbounded};
  return request == Request::none ? arrive() : ask(request, Stage::arriving);
}

Verdict DescentSearch::arrive() {
  if (const Ending met = judge_.tolerance_met(); met != Ending::none) return claim(met);
  if (descent_.line.is_blocked() && judge_.stalled_iterations() > 0) {
    if (judge_.is_halfway_to_stall()) return give_up(Cause::failed_evaluations);
    forget_curvature();  // straight downhill may lead away from where the simulation fails
  }
  return find_direction(Purpose::next_iteration);
}

/// Moves the parameters to the line search's step. Returns false if the only points left are ones
/// that have been evaluated.
bool DescentSearch::place_trial() {
  LineSearch& line = descent_.line;
  RecentPoints& visited = descent_.visited;
  const auto hash = [&](double step) { return hash_of_move(vectors_, step); };
  if (!(line.origin_slope < 0)) return false;
  while (line.trials > 0 || line.step < threshold::idle_step * line.least_step) {
    const double own = hash(line.step);
    const bool is_low = own == hash(line.low.step);
    if (!is_low && !(line.is_bracketed && own == hash(line.high.step))) break;
    if (!line.avoid(is_low)) return false;
  }
  // A search can also come to a point of an earlier one: among neighbouring floating-point numbers,
  // or in a corner of the box.
  if (line.step < few_roundings * line.least_step) {
    visited.add(hash(0));
    if (!visited.add(hash(line.step))) return false;
  } else if (line.trials == 0 && state_.evaluations < descent_.watch_until) {
    while (line.step > line.least_step && visited.has(hash(line.step))) {
      descent_.watch_until = state_.evaluations + evaluations_to_watch;
      line.step /= 2;
    }
  }
  move_along(vectors_, line.step);
  ask_for_trial();
  return true;
}

}  // namespace talweg::detail
