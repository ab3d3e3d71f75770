// The half of DescentSearch that leads from an evaluation to an accepted point.

#include <cmath>
#include <limits>
#include <utility>

#include "algebra/descent_search.hpp"

namespace talweg::detail {
namespace {

using Verdict = LineSearch::Verdict;

/// Iterations in a row at `max_step`, without curvature, that show an unbounded objective.
constexpr std::int64_t most_straight_iterations = 500;

/// For so long after a trial has failed or hit a corner, trials are checked for being that point.
constexpr std::int64_t evaluations_to_watch = 100;

}  // namespace

/// Takes an evaluation as the starting point: of a new problem, or of more work on the old one.
Ending DescentSearch::start(double value) {
  kernels_.run(SearchPass::project);
  const double moved = vectors_.largest(Vector::work);
  if (std::isinf(moved)) return Ending::failed_start;
  if (moved > 0) return Ending::none;  // the evaluation was outside the box, so ask for another
  kernels_.run(SearchPass::copy_evaluation);
  if (!std::isfinite(value) || std::isinf(vectors_.largest(Vector::direction)))
    return Ending::failed_start;

  model_.free_spare_slot();
  kernels_.run(SearchPass::set_step, {model_.spare_slot()});
  const bool is_same_point =
      state_.has_best && vectors_.largest(Vector::s(model_.spare_slot())) == 0;
  const bool has_changed =
      state_.ending == Ending::objective_changed ||
      (is_same_point && std::abs(value - state_.best) > 10 * stopping().noise());
  const bool is_new_problem = !state_.has_best || has_changed;
  const double gradient_before = state_.gradient_norm;
  if (has_changed) model_.forget_curvature();
  if (is_new_problem || !is_same_point) state_.calm_iterations = 0;
  kernels_.run(SearchPass::accept);
  if (is_new_problem) {
    sizes_.measure_start();
    state_.is_relative = state_.is_relative && model_.has_curvature();
    state_.first = value;
    state_.visited = {};
    state_.first_change = state_.last_length = state_.noise = 0;
    state_.inconsistent_trials = 0;
    model_.begin_problem();
  }
  state_.has_best = state_.is_last_evaluated = true;
  state_.best = value;
  state_.lowest = state_.least_gradient = std::numeric_limits<double>::max();
  state_.straight_iterations = 0;
  state_.line = {};
  model_.arrive(false, false);
  if (is_new_problem) state_.first_gradient = state_.gradient_norm;
  if (const Ending met = stopping().tolerance_met(StepReport::unknown); met != Ending::none)
    return met;
  // The searches from here have all been tried.
  if (state_.ending == Ending::rounding && is_same_point && state_.gradient_norm == gradient_before)
    return stop(Cause::none);
  return begin_iteration(false);
}

LineSearch::Trial DescentSearch::measure_trial(double value) {
  LineSearch::Trial trial{value - state_.best, value, value, value, LineSearch::unlimited};
  if (!std::isfinite(value)) return trial;
  const std::int64_t s = Vector::s(model_.spare_slot());
  kernels_.run(state_.line.has_kept() ? SearchPass::set_step : SearchPass::set_pair,
               {model_.spare_slot()});
  double change_by_new_gradient = 0;
  vectors_.queue_dot(Vector::work, Vector::direction, trial.slope);
  vectors_.queue_dot(Vector::gradient, s, trial.predicted);
  vectors_.queue_dot(Vector::work, s, change_by_new_gradient);
  vectors_.finish_dots();
  trial.estimated = (trial.predicted + change_by_new_gradient) / 2;
  if (trial.value >= stopping().noise()) trial.reach = state_.line.step * sizes_.finest_reach();
  return trial;
}

Ending DescentSearch::judge_trial(double value) {
  LineSearch& line = state_.line;
  const LineSearch::Trial trial = measure_trial(value);
  if (state_.first_change == 0 && std::isfinite(trial.slope)) {
    state_.first_change = std::abs(trial.predicted);
    // A trial along a model's own step, as in Newton's method or in a run from an older checkpoint,
    // is extended to the length that `first_step` allows.
    const bool is_first_step = state_.first_gradient > 0 && !model_.has_curvature();
    const double extension =
        is_first_step ? 1 : stopping().options().first_step / (line.step * sizes_.length());
    state_.steepening = std::max(1.0, extension * std::abs(trial.slope / line.origin_slope - 1));
  }
  stopping().learn_noise(trial);
  stopping().check_consistency(trial);
  LineSearch::Rules rules = stopping().rules(!model_.has_curvature());
  if (sizes_.is_out_of_range(line.step) && trial.value < 0) rules.most_trials = 1;
  const bool had_kept = line.has_kept();
  const double step = line.step;
  const Verdict verdict = line.judge(trial, rules);
  if (verdict == Verdict::try_again && (trial.slope == 0 || !std::isfinite(trial.slope))) {
    state_.visited.add(hash_of_trial(step));
    state_.watch_until = state_.evaluations + evaluations_to_watch;
  }
  if (verdict != Verdict::accept) return follow(verdict, value);
  if (had_kept) kernels_.run(SearchPass::set_pair, {model_.spare_slot()});
  const std::int64_t y = Vector::y(model_.spare_slot());
  const double share = line.curvature_share(trial, rules.noise);
  if (share < 1) vectors_.combine(y, {{y, share}});
  return accept(value, false);
}

/// Acts on any verdict other than to accept the trial.
Ending DescentSearch::follow(Verdict verdict, double value) {
  if (verdict == Verdict::keep_and_retry) {
    kernels_.run(SearchPass::keep_gradient, {model_.spare_slot()});
    state_.kept_objective = value;
  }
  if (verdict == Verdict::keep_and_retry || verdict == Verdict::try_again) {
    if (place_trial()) return Ending::none;
    state_.line.conclude(state_.line.is_blocked() ? Cause::failed_evaluations : Cause::rounding);
  }
  if (state_.line.has_kept()) return accept_kept();
  return stopping().is_last_evaluation() ? Ending::max_evaluations : give_up(state_.line.cause);
}

/// Accepts an earlier trial. Its gradient was kept, so it needs no second evaluation.
Ending DescentSearch::accept_kept() {
  LineSearch& line = state_.line;
  line.step = line.kept.step;
  kernels_.run(SearchPass::move, {0, line.step});
  kernels_.run(SearchPass::recall_gradient, {model_.spare_slot()});
  const double predicted = vectors_.dot(Vector::gradient, Vector::s(model_.spare_slot()));
  if (std::abs(predicted - line.kept_predicted) <= 1e-8 * std::abs(line.kept_predicted))
    return accept(state_.kept_objective, true);
  // The caller has changed the bounds or `max_step` since, so that step now leads elsewhere.
  state_.visited = {};
  line.begin(line.origin_slope, line.longest, line.length, line.reach);
  return place_trial() ? Ending::none : give_up(Cause::rounding);
}

Ending DescentSearch::accept(double value, bool is_recalled) {
  const bool is_fused = model_.allows_fused_accept() && !is_recalled;
  kernels_.run(is_recalled ? SearchPass::accept_recalled
               : is_fused  ? SearchPass::accept_and_free
                           : SearchPass::accept);
  state_.objective_before = std::exchange(state_.best, value);
  state_.is_last_evaluated = has_accepted_trial_ = !is_recalled;
  state_.is_searching = false;
  state_.iterations += 1;
  state_.last_length = state_.line.step * state_.line.length;
  if (state_.objective_before - value > 1e3 * state_.noise) state_.noise = 0;
  if (workspace_.has_preconditioner) state_.is_relative = false;
  const Request request = model_.begin_arrival();
  return request == Request::none ? arrive(is_fused) : ask(request, Stage::arriving);
}

/// Tests the point that has just been accepted against the caller's tolerances.
Ending DescentSearch::arrive(bool is_freed) {
  const LineSearch& line = state_.line;
  const bool has_curvature = model_.arrive(true, is_freed);
  if (state_.first_gradient == 0) state_.first_gradient = state_.gradient_norm;

  // A step that a failed evaluation or `max_step` has cut short says nothing of convergence.
  const Ending met = stopping().tolerance_met(
      line.is_blocked() || line.is_capped() ? StepReport::unknown : state_.objective_before);
  if (met != Ending::none) return met;
  state_.straight_iterations =
      line.is_capped() && !has_curvature ? state_.straight_iterations + 1 : 0;
  if (state_.straight_iterations == most_straight_iterations && !sizes_.is_boxed())
    return Ending::unbounded;
  return begin_iteration(line.is_blocked());
}

/// Moves the parameters to the line search's step. Returns false if the only points left are ones
/// that have been evaluated.
bool DescentSearch::place_trial() {
  LineSearch& line = state_.line;
  const auto is_point_of = [&](const LineSearch::Point& end) {
    kernels_.run(SearchPass::gap, {0, line.step, end.step});
    return vectors_.largest(Vector::work) == 0;
  };
  if (!(line.origin_slope < 0)) return false;
  while (line.trials > 0 || line.step < 4 * sizes_.least_step()) {
    const bool is_low = is_point_of(line.low);
    if (!is_low && !(line.is_bracketed && is_point_of(line.high))) break;
    if (!line.avoid(is_low)) return false;
  }
  // A search can also come to a point of an earlier one: among neighbouring floating-point numbers,
  // or in a corner of the box.
  if (line.step < 1e3 * sizes_.least_step()) {
    state_.visited.add(hash_of_trial(0));
    if (!state_.visited.add(hash_of_trial(line.step))) return false;
  } else if (line.trials == 0 && state_.evaluations < state_.watch_until) {
    while (line.step > sizes_.least_step() && state_.visited.has(hash_of_trial(line.step))) {
      state_.watch_until = state_.evaluations + evaluations_to_watch;
      line.step /= 2;
    }
  }
  kernels_.run(SearchPass::move, {0, line.step});
  model_.free_spare_slot();
  state_.is_searching = true;
  return true;
}

/// A hash of the point at that step. It is never 0.
double DescentSearch::hash_of_trial(double step) {
  kernels_.run(SearchPass::hashes, {0, step});
  return vectors_.dot(Vector::work, Vector::work);
}

}  // namespace talweg::detail
