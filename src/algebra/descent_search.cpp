#include "algebra/descent_search.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include "comm/agreement.hpp"
#include "methods/recipe.hpp"

namespace talweg::detail {
namespace {

using Pass = SearchPass;
using Verdict = LineSearch::Verdict;

/// Iterations in a row at `max_step`, without curvature, that show an unbounded objective.
constexpr std::int64_t most_straight_iterations = 500;

/// For so long after a trial has failed or hit a corner, trials are checked for being that point.
constexpr std::int64_t evaluations_to_watch = 100;

}  // namespace

LbfgsUpdater::LbfgsUpdater(const Executor& executor, const std::vector<Batch>& batches,
                           Search& search, const CurvatureProduct& preconditioner,
                           std::map<std::string, ProductArrays> arrays)
    : executor_(executor),
      comm_(*batches.front().comm),
      search_(search),
      preconditioner_(preconditioner),
      arrays_(std::move(arrays)),
      history_(batches.front().parameters.front()->recipe->settings.integer("history")),
      vectors_(executor, batches, history_),
      sizes_(vectors_, batches),
      direction_(vectors_, sizes_, search, precondition_, history_),
      intervals_(vectors_.parameters().size(), {StepReport::unknown, 0}),
      pairs_(3),
      terms_(1) {
  search.products.resize(history_ * history_);
}

void LbfgsUpdater::prepare(const StepContext& context) {
  if (!context.has_objective)
    refuse_step(ErrorCode::invalid_argument, context.step,
                "lbfgs needs the objective; call step(objective)");
  if (context.report.absent > 0)
    refuse_step(ErrorCode::invalid_argument, context.step,
                "lbfgs needs every parameter's gradient; to freeze one, give it equal bounds");
}

void LbfgsUpdater::apply(const StepContext& context) {
  stopping_.emplace(SearchOptions(*context.settings), search_, sizes_.precision());
  total_weight_ = context.total_weight;
  has_accepted_trial_ = false;
  cause_ = Cause::none;
  precondition_ = nullptr;
  if (preconditioner_) precondition_ = [this] { call_preconditioner(); };
  sizes_.read_options();
  if (!std::exchange(has_measured_, true) && search_.has_best) sizes_.measure();

  const double sign = stopping_->options().maximize ? -1 : 1;
  const double value = sign * context.report.objective;
  Ending ending = Ending::none;
  search_.evaluations += 1;
  if (!(box_may_have_changed() && leaves_trial_outside()))
    ending = search_.is_searching ? go_on(value) : start(value);
  if (ending == Ending::none && stopping_->is_last_evaluation()) ending = Ending::max_evaluations;
  for (ParameterStep* parameter : vectors_.parameters()) ++parameter->progress.updates;

  search_.ending = ending;
  if (ending != Ending::none) restore_best();
  fill_report(context.report, sign);
}

void LbfgsUpdater::fill_report(StepReport& report, double sign) const {
  report.ending = search_.ending;
  report.status = status_of(report.ending);
  if (report.ending == Ending::no_progress) report.cause = cause_;
  report.accepted = has_accepted_trial_;
  report.iterations = search_.iterations;
  if (search_.has_best) {
    report.best_objective = sign * search_.best;
    report.projected_gradient = search_.projected_gradient;
    if (!report.running()) report.objective = report.best_objective;
  } else if (report.ending == Ending::max_evaluations) {
    report.objective = StepReport::unknown;  // it was outside the box
  }
}

void LbfgsUpdater::restore_best() {
  if (search_.has_best) vectors_.run(Pass::move);
  search_.is_searching = false;
}

/// New arrays of bounds, and a load, make a new updater.
bool LbfgsUpdater::box_may_have_changed() {
  bool changed = false;
  for (std::size_t i = 0; i < intervals_.size(); ++i) {
    const std::pair now{vectors_.parameters()[i]->lower, vectors_.parameters()[i]->upper};
    changed = std::exchange(intervals_[i], now) != now || changed;
  }
  return changed;
}

/// An accepted point outside the new box is forgotten. If only the trial point is outside, the same
/// step is tried again.
bool LbfgsUpdater::leaves_trial_outside() {
  if (!search_.has_best) return false;
  vectors_.run(Pass::project_accepted);
  if (vectors_.largest(Vector::work) > 0) search_.has_best = search_.is_searching = false;
  if (!search_.is_searching) return false;
  vectors_.run(Pass::project);
  return vectors_.largest(Vector::work) > 0;
}

Ending LbfgsUpdater::start(double value) {
  vectors_.run(Pass::project);
  const double moved = vectors_.largest(Vector::work);
  if (std::isinf(moved)) return Ending::failed_start;
  if (moved > 0) return Ending::none;  // the evaluation was outside the box, so ask for another
  vectors_.run(Pass::look);
  if (!std::isfinite(value) || std::isinf(vectors_.largest(Vector::direction)))
    return Ending::failed_start;

  search_.pairs = std::min(search_.pairs, history_ - 1);
  vectors_.run(Pass::probe, {search_.next_slot});
  const bool is_same_point =
      search_.has_best && vectors_.largest(Vector::s(search_.next_slot)) == 0;
  const bool has_changed =
      search_.ending == Ending::objective_changed ||
      (is_same_point && std::abs(value - search_.best) > 10 * stopping_->noise());
  const bool is_new_problem = !search_.has_best || has_changed;
  const double gradient_before = search_.gradient_norm;
  if (has_changed) search_.pairs = 0;
  if (is_new_problem || !is_same_point) search_.calm_iterations = 0;
  vectors_.run(Pass::accept);
  if (is_new_problem) {
    sizes_.measure_start();
    search_.is_relative = search_.is_relative && search_.pairs > 0;
    search_.first = value;
    search_.visited = {};
    search_.first_change = search_.last_length = search_.noise = 0;
  }
  search_.has_best = true;
  search_.best = value;
  search_.lowest = search_.least_gradient = std::numeric_limits<double>::max();
  search_.straight_iterations = 0;
  search_.line = {};
  direction_.arrive(false, false);
  if (is_new_problem) search_.first_gradient = search_.gradient_norm;
  if (const Ending met = stopping_->tolerance_met(StepReport::unknown); met != Ending::none)
    return met;
  // The searches from here have all been tried.
  if (search_.ending == Ending::rounding && is_same_point &&
      search_.gradient_norm == gradient_before)
    return stop(Cause::none);
  return go_on_from_accepted(false);
}

LineSearch::Trial LbfgsUpdater::measure_trial(double value) {
  LineSearch::Trial trial{value - search_.best, value, value, value, LineSearch::unlimited};
  if (!std::isfinite(value)) return trial;
  const std::int64_t s = Vector::s(search_.next_slot);
  vectors_.run(search_.line.has_kept() ? Pass::probe : Pass::differ, {search_.next_slot});
  pairs_ = {{Vector::work, Vector::direction}, {Vector::gradient, s}, {Vector::work, s}};
  const Totals& dots = vectors_.dots(pairs_);
  trial.slope = dots[0];
  trial.predicted = dots[1];
  trial.estimated = (dots[1] + dots[2]) / 2;
  if (trial.value >= stopping_->noise()) trial.reach = search_.line.step * sizes_.finest_reach();
  return trial;
}

Ending LbfgsUpdater::go_on(double value) {
  LineSearch& line = search_.line;
  const LineSearch::Trial trial = measure_trial(value);
  if (search_.first_change == 0 && std::isfinite(trial.slope)) {
    search_.first_change = std::abs(trial.predicted);
    // A run from an older checkpoint is past its first trial, so this one is extended to that
    // length.
    const double extension = search_.first_gradient > 0
                                 ? 1
                                 : stopping_->options().first_step / (line.step * sizes_.length());
    search_.steepening = std::max(1.0, extension * std::abs(trial.slope / line.origin_slope - 1));
  }
  stopping_->learn_noise(trial);
  LineSearch::Rules rules = stopping_->rules();
  if (sizes_.is_out_of_range(line.step) && trial.value < 0) rules.most_trials = 1;
  const bool had_kept = line.has_kept();
  const double step = line.step;
  const Verdict verdict = line.judge(trial, rules);
  if (verdict == Verdict::try_again && (trial.slope == 0 || !std::isfinite(trial.slope))) {
    search_.visited.add(mark_of(step));
    search_.watch_until = search_.evaluations + evaluations_to_watch;
  }
  if (verdict != Verdict::accept) return follow(verdict, value);
  if (had_kept) vectors_.run(Pass::differ, {search_.next_slot});
  terms_ = {{Vector::y(search_.next_slot), line.curvature_share(trial, rules.noise)}};
  if (terms_.front().coefficient < 1) vectors_.combine(terms_.front().vector, terms_);
  return accept(value, false);
}

/// For any verdict but to accept the trial.
Ending LbfgsUpdater::follow(Verdict verdict, double value) {
  if (verdict == Verdict::keep_and_retry) {
    vectors_.run(Pass::keep, {search_.next_slot});
    search_.kept_objective = value;
  }
  if (verdict == Verdict::keep_and_retry || verdict == Verdict::try_again) {
    if (place_trial()) return Ending::none;
    search_.line.conclude(search_.line.is_blocked() ? Cause::failed_evaluations : Cause::rounding);
  }
  if (search_.line.has_kept()) return accept_kept();
  return stopping_->is_last_evaluation() ? Ending::max_evaluations : give_up(search_.line.cause);
}

/// Its gradient was kept, so it needs no second evaluation.
Ending LbfgsUpdater::accept_kept() {
  LineSearch& line = search_.line;
  line.step = line.kept.step;
  vectors_.run(Pass::move, {0, line.step});
  vectors_.run(Pass::recall, {search_.next_slot});
  pairs_ = {{Vector::gradient, Vector::s(search_.next_slot)}};
  if (std::abs(vectors_.dots(pairs_)[0] - line.kept_predicted) <=
      1e-8 * std::abs(line.kept_predicted))
    return accept(search_.kept_objective, true);
  // The caller has changed the bounds or `max_step` since, so that step now leads elsewhere.
  search_.visited = {};
  line.begin(line.origin_slope, line.longest, line.length, line.reach);
  return place_trial() ? Ending::none : give_up(Cause::rounding);
}

Ending LbfgsUpdater::accept(double value, bool is_recalled) {
  const LineSearch& line = search_.line;
  const bool is_fused = direction_.is_plain() && !is_recalled;
  vectors_.run(is_recalled ? Pass::accept_recalled
               : is_fused  ? Pass::accept_and_free
                           : Pass::accept);
  const double before = std::exchange(search_.best, value);
  has_accepted_trial_ = !is_recalled;
  search_.is_searching = false;
  search_.iterations += 1;
  search_.last_length = line.step * line.length;
  if (before - value > 1e3 * search_.noise) search_.noise = 0;
  const bool has_curvature = direction_.arrive(true, is_fused);
  if (search_.first_gradient == 0) search_.first_gradient = search_.gradient_norm;

  // A step that a failed evaluation or `max_step` has cut short says nothing of convergence.
  const Ending met = stopping_->tolerance_met(
      line.is_blocked() || line.is_capped() ? StepReport::unknown : before);
  if (met != Ending::none) return met;
  search_.straight_iterations =
      line.is_capped() && !has_curvature ? search_.straight_iterations + 1 : 0;
  if (search_.straight_iterations == most_straight_iterations && !sizes_.is_boxed())
    return Ending::unbounded;
  return go_on_from_accepted(line.is_blocked());
}

Ending LbfgsUpdater::go_on_from_accepted(bool is_blocked) {
  search_.total_weight = total_weight_;
  search_.failed_searches = search_.near_searches = 0;
  const Stall stall = stopping_->count_stall(is_blocked, search_.line.step * search_.line.reach);
  if (is_blocked && search_.stalls > 0) search_.pairs = 0;  // straight downhill may lead away
  const bool has_direction = aim();
  if (sizes_.is_out_of_range(0) || stopping_->is_ever_steeper()) return Ending::unbounded;
  if (!has_direction || stopping_->is_underflowing()) return stop(Cause::rounding);

  // The history's next step is its guess at the distance to the minimum.
  const double calm = stopping_->calm_reach();
  const bool may_be_short = search_.pairs > 0 && sizes_.reach() <= calm;
  const double reach = may_be_short ? sizes_.finest_reach() : LineSearch::unlimited;
  if (stopping_->stays_calm(reach <= calm, reach)) {
    const Ending ending = stopping_->calm_ending();
    if (other_metric_agrees(stopping_->agreeing_reach(reach)))
      return ending == Ending::step_tolerance ? ending : stop(Cause::none);
  } else if (stall == Stall::halfway && !precondition_) {
    switch_metric();
  }
  if (stall == Stall::at_minimum) return stop(Cause::none);
  if (stall == Stall::elsewhere)
    return stop(is_blocked ? Cause::failed_evaluations : Cause::rounding);
  if (stopping_->is_crawling()) return stop(Cause::rounding);
  return place_trial() ? Ending::none : give_up(Cause::rounding);
}

/// Tries in turn the other metric, and straight downhill. A minimum shows as a search in each
/// metric that fails although the minimum along it is near.
Ending LbfgsUpdater::give_up(Cause cause) {
  if (search_.total_weight != total_weight_ && search_.total_weight > 0) {
    restore_best();  // a mean over other ranks may have rescaled the objective, so look again
    return Ending::none;
  }
  if (search_.line.has_jumped) return Ending::objective_changed;
  const std::int64_t metrics = precondition_ ? 1 : 2;
  const auto is_near = [&] {
    const LineSearch& line = search_.line;
    const bool has_turned = line.is_bracketed && line.high.slope > 0;
    const double step = has_turned ? line.high.step : search_.pairs > 0 ? 1 : LineSearch::unlimited;
    return step * sizes_.finest_reach() <= stopping_->rounding_reach();
  };
  for (bool has_direction = true;; cause = Cause::rounding) {
    const bool is_hopeless = cause == Cause::failed_evaluations;
    const bool was_near = has_direction && !is_hopeless && is_near();
    if (++search_.failed_searches <= metrics && was_near) ++search_.near_searches;
    const bool may_end = !stopping_->wants_the_limit();
    if (search_.near_searches == metrics && may_end) return stop(Cause::none);

    if (search_.failed_searches < metrics && (was_near || cause == Cause::rounding)) {
      has_direction = switch_metric();
      if (has_direction && was_near && may_end && is_near()) return stop(Cause::none);
    } else if (search_.pairs > 0 || (search_.is_relative && search_.failed_searches == 1)) {
      search_.failed_searches = metrics;
      search_.pairs = 0;
      search_.is_relative = false;
      direction_.reconsider();
      has_direction = aim();
    } else {
      return stop(search_.near_searches == metrics ? Cause::none : cause);
    }
    if (has_direction && place_trial()) return Ending::none;
  }
}

/// Finds the direction, and begins a line search along it. It is false if none leads downhill.
bool LbfgsUpdater::aim() {
  double slope = direction_.find();
  if (!(slope < 0 && std::isfinite(slope)) && (search_.pairs > 0 || search_.is_relative)) {
    search_.pairs = 0;
    search_.is_relative = false;
    direction_.reconsider();
    slope = direction_.find();
  }
  if (sizes_.measure() && search_.last_length > 0) search_.last_length = 1;
  search_.line = {};
  if (!(slope < 0 && std::isfinite(slope))) return false;
  if (search_.pairs == 0) {
    // Without curvature, the step is as long as the last one, and well above rounding.
    const double step =
        search_.last_length > 0
            ? std::max(search_.last_length / sizes_.length(), 100 * sizes_.least_step())
            : sizes_.first_step(stopping_->options().first_step, search_.best, slope);
    terms_ = {{Vector::direction, step}};
    vectors_.combine(Vector::direction, terms_);
    sizes_.stretch(step);
    slope *= step;
  }
  search_.line.begin(slope, sizes_.longest_step(), sizes_.length(), sizes_.reach());
  // A history that has seen little curvature can suggest a wild step, where a simulation would
  // fail.
  if (search_.pairs > 0)
    search_.line.step = std::min(search_.line.step, 10 / std::min(sizes_.reach(), sizes_.length()));
  return true;
}

/// Goes from the caller's scales to each entry's own size for H₀, or back, and aims again.
bool LbfgsUpdater::switch_metric() {
  search_.is_relative = !search_.is_relative;
  direction_.reconsider();
  return aim();
}

/// Where entries of very different sizes share a scale, the steps of the large ones are far too
/// short. If the other metric shows that, the search goes on in it.
bool LbfgsUpdater::other_metric_agrees(double reach) {
  if (precondition_) return true;
  if (switch_metric() && search_.pairs > 0 && sizes_.finest_reach() <= reach) return true;
  search_.calm_iterations = 0;
  return false;
}

/// Moves the parameters to the line search's step. It is false if the only points left are ones
/// that have been evaluated.
bool LbfgsUpdater::place_trial() {
  LineSearch& line = search_.line;
  const auto is_point_of = [&](const LineSearch::Point& end) {
    vectors_.run(Pass::gap, {0, line.step, end.step});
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
    search_.visited.add(mark_of(0));
    if (!search_.visited.add(mark_of(line.step))) return false;
  } else if (line.trials == 0 && search_.evaluations < search_.watch_until) {
    while (line.step > sizes_.least_step() && search_.visited.has(mark_of(line.step))) {
      search_.watch_until = search_.evaluations + evaluations_to_watch;
      line.step /= 2;
    }
  }
  vectors_.run(Pass::move, {0, line.step});
  search_.pairs = std::min(search_.pairs, history_ - 1);  // the oldest slot is scratch now
  search_.is_searching = true;
  return true;
}

/// A hash of the point at that step. It is never 0.
double LbfgsUpdater::mark_of(double step) {
  vectors_.run(Pass::marks, {0, step});
  pairs_ = {{Vector::work, Vector::work}};
  return vectors_.dots(pairs_)[0];
}

/// For a search that can go no further. Without a cause, it is at a minimum.
Ending LbfgsUpdater::stop(Cause cause) {
  const double growth = sizes_.growth(0);
  // Far out, a function that only levels off looks like one at its minimum.
  if (cause == Cause::none && growth > 1e12) cause = Cause::rounding;
  cause_ = cause == Cause::none ? Cause::tolerance_too_small : cause;
  if (cause == Cause::none) return stopping_->at_rounding();
  return stopping_->has_run_off(growth, cause) ? Ending::unbounded : Ending::no_progress;
}

void LbfgsUpdater::call_preconditioner() {
  executor_.fence();
  try {
    collectively(comm_, [&] { preconditioner_(arrays_); });
  } catch (const Error& error) {
    restore_best();
    fail(error.code(), "the preconditioner failed: ", reason(error),
         ". The parameters hold the last accepted point, where the next step starts.");
  }
}

}  // namespace talweg::detail
