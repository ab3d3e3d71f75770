// The half of DescentSearch that leads from an accepted point, or from a failed line search, to the
// next trial point or to an ending.

#include <cmath>

#include "algebra/descent_search.hpp"

namespace talweg::detail {
namespace {

bool is_downhill(double slope) { return slope < 0 && std::isfinite(slope); }

}  // namespace

/// `is_blocked` says that a failed evaluation has cut the last step short.
Ending DescentSearch::begin_iteration(bool is_blocked) {
  state_.total_weight = total_weight_;
  state_.failed_searches = state_.near_searches = 0;
  state_.was_blocked = is_blocked;
  state_.stall = stopping().count_stall(is_blocked, state_.line.step * state_.line.reach);
  if (is_blocked && state_.stalls > 0)
    model_.forget_curvature();  // straight downhill may lead away
  return aim(Purpose::next_iteration);
}

/// Has the model begin on a direction. use_direction() follows once that is done.
Ending DescentSearch::aim(Purpose purpose) {
  state_.purpose = purpose;
  if (model_.needs_products() && stopping().is_last_evaluation()) return Ending::max_evaluations;
  if (model_.needs_products() && !state_.is_last_evaluated) {
    // The caller's products may use what its last evaluation has left behind.
    restore_best();
    return ask(Request::evaluation, Stage::returning);
  }
  return await_direction(model_.begin_direction());
}

Ending DescentSearch::aim_in_other_metric(Purpose purpose) {
  state_.is_relative = !state_.is_relative;
  model_.reconsider();
  return aim(purpose);
}

/// Passes the model's request on, or else goes on with its finished direction.
Ending DescentSearch::await_direction(Request request) {
  if (request != Request::none) return ask(request, Stage::aiming);
  sizes_.start_measuring();
  const double slope = vectors_.dot(Vector::gradient, Vector::direction);
  if (is_downhill(slope) || !(model_.has_curvature() || state_.is_relative))
    return use_direction(begin_line_search(slope));
  fall_back_to_steepest_descent();
  return await_direction(model_.begin_direction());
}

void DescentSearch::fall_back_to_steepest_descent() {
  model_.forget_curvature();
  state_.is_relative = false;
  model_.reconsider();
}

/// Follows Sizes::start_measuring. Returns false if the direction does not lead downhill.
bool DescentSearch::begin_line_search(double slope) {
  workspace_.measure_direction();
  state_.line = {};
  if (!is_downhill(slope)) return false;
  if (!model_.has_curvature()) {
    const double step = workspace_.steepest_descent_step(slope);
    vectors_.combine(Vector::direction, {{Vector::direction, step}});
    sizes_.stretch(step);
    slope *= step;
  }
  state_.line.begin(slope, sizes_.longest_step(), sizes_.length(), sizes_.reach());
  // A model that has seen little curvature can suggest a wild step, where a simulation would fail.
  if (model_.has_curvature())
    state_.line.step = std::min(state_.line.step, 10 / std::min(sizes_.reach(), sizes_.length()));
  return true;
}

Ending DescentSearch::use_direction(bool leads_downhill) {
  switch (state_.purpose) {
    case Purpose::next_iteration: return check_for_convergence(leads_downhill);
    case Purpose::confirm_calm:
      if (leads_downhill && model_.aims_at_minimum() && reach_of(1) <= state_.confirming_reach)
        return end_calm();
      state_.calm_iterations = 0;
      return take_first_trial();
    case Purpose::escape_stall: return take_first_trial();
    case Purpose::retry_metric:
      if (leads_downhill && state_.was_near && !stopping().wants_the_limit() && minimum_is_near())
        return stop(Cause::none);
      break;
    case Purpose::retry_downhill: break;
  }
  return leads_downhill && place_trial() ? Ending::none : retry(Cause::rounding, leads_downhill);
}

/// The model's next step is its guess at the distance to the minimum.
Ending DescentSearch::check_for_convergence(bool leads_downhill) {
  if (sizes_.is_out_of_range(0) || stopping().is_ever_steeper()) return Ending::unbounded;
  if (!leads_downhill || stopping().is_underflowing()) return stop(Cause::rounding);

  const double calm = stopping().calm_reach();
  const bool may_be_short = model_.aims_at_minimum() && sizes_.reach() <= calm;
  const double reach = may_be_short ? reach_of(1) : LineSearch::unlimited;
  if (stopping().stays_calm(reach <= calm, reach, model_.is_exact())) {
    // Where entries of very different sizes share a scale, the steps of the large ones are far too
    // short. So are those that a preconditioner all but filters out. The other metric shows both.
    state_.confirming_reach = stopping().agreeing_reach(reach, workspace_.has_preconditioner);
    return aim_in_other_metric(Purpose::confirm_calm);
  }
  if (state_.stall == Stall::halfway) return aim_in_other_metric(Purpose::escape_stall);
  return take_first_trial();
}

Ending DescentSearch::end_calm() {
  return stopping().calm_ending() == Ending::step_tolerance && !stopping().distrusts_gradient()
             ? Ending::step_tolerance
             : stop(Cause::none);
}

/// Places the first trial of an iteration, unless the run has stalled.
Ending DescentSearch::take_first_trial() {
  if (state_.stall == Stall::at_minimum) return stop(Cause::none);
  if (state_.stall == Stall::elsewhere)
    return stop(state_.was_blocked ? Cause::failed_evaluations : Cause::rounding);
  if (stopping().is_crawling()) return stop(Cause::rounding);
  return place_trial() ? Ending::none : give_up(Cause::rounding);
}

/// Follows a line search that has found no lower point.
Ending DescentSearch::give_up(Cause cause) {
  if (state_.total_weight != total_weight_ && state_.total_weight > 0) {
    restore_best();  // a mean over other ranks may have rescaled the objective, so look again
    return Ending::none;
  }
  return state_.line.has_jumped ? Ending::objective_changed : retry(cause, true);
}

/// Tries the other metric, and then steepest descent. A minimum shows as a line search in each
/// metric that fails although the minimum along it is near.
Ending DescentSearch::retry(Cause cause, bool leads_downhill) {
  constexpr std::int64_t metrics = 2;
  state_.was_near = leads_downhill && cause != Cause::failed_evaluations && minimum_is_near();
  if (++state_.failed_searches <= metrics && state_.was_near) ++state_.near_searches;
  if (state_.near_searches == metrics && !stopping().wants_the_limit()) return stop(Cause::none);

  // A start at the minimum has no last step, and the next search would begin far away again.
  if (state_.was_near && state_.last_length == 0 && state_.line.is_bracketed)
    state_.last_length = state_.line.high.step * state_.line.length;
  if (state_.failed_searches < metrics && (state_.was_near || cause == Cause::rounding))
    return aim_in_other_metric(Purpose::retry_metric);
  if (!model_.has_curvature() && !(state_.is_relative && state_.failed_searches == 1))
    return stop(state_.near_searches == metrics ? Cause::none : cause);
  state_.failed_searches = metrics;
  fall_back_to_steepest_descent();
  return aim(Purpose::retry_downhill);
}

/// Whether the minimum along the direction is within the reach of rounding.
bool DescentSearch::minimum_is_near() {
  const LineSearch& line = state_.line;
  const bool has_turned = line.is_bracketed && line.high.slope > 0;
  const double step = has_turned                 ? line.high.step
                      : model_.aims_at_minimum() ? 1
                                                 : LineSearch::unlimited;
  return reach_of(step) <= stopping().rounding_reach();
}

double DescentSearch::reach_of(double step) {
  return stopping().reach_with_gain(step * sizes_.finest_reach(), step * -state_.line.origin_slope);
}

/// The ending of a search that can go no further. Cause::none says that it is at a minimum.
Ending DescentSearch::stop(Cause cause) {
  const double growth = sizes_.growth(0);
  if ((cause == Cause::none || cause == Cause::rounding) && stopping().distrusts_gradient())
    cause = Cause::wrong_gradient;
  // Far out, a function that only levels off looks as if it had a minimum.
  if (cause == Cause::none && growth > 1e12) cause = Cause::rounding;
  cause_ = cause == Cause::none ? Cause::tolerance_too_small : cause;
  if (cause == Cause::none) return stopping().at_rounding();
  return stopping().has_run_off(growth, cause) ? Ending::unbounded : Ending::no_progress;
}

}  // namespace talweg::detail
