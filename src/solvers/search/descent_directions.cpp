// The half of DescentSearch that leads from an accepted point, or from a failed line search, to the
// next trial point or to a claim.

#include <cmath>

#include "solvers/search/descent_search.hpp"

namespace talweg::detail {
namespace {

bool is_downhill(double slope) { return slope < 0 && std::isfinite(slope); }

}  // namespace

Verdict DescentSearch::ask(Request request, Stage stage) {
  state_.request = request;
  descent_.stage = stage;
  return {};
}

/// Has the model begin on a direction. use_direction() follows once that is done.
Verdict DescentSearch::find_direction(Purpose purpose) {
  descent_.purpose = purpose;
  if (needs_products() && is_last_evaluation()) return {Ending::max_evaluations};
  if ((needs_products() && !descent_.is_last_evaluated)) {
    // The caller's products may use what its last evaluation has left behind.
    ask_for_accepted();
    return ask(Request::evaluation, Stage::returning);
  }
  return await_direction(begin_direction());
}

Verdict DescentSearch::aim_in_other_metric(Purpose purpose) {
  descent_.is_relative = !descent_.is_relative;
  return find_direction(purpose);
}

/// Passes the model's request on, or else goes on with its finished direction.
Verdict DescentSearch::await_direction(Request request) {
  if (request != Request::none) return ask(request, Stage::aiming);
  descent_.stage = Stage::evaluating;
  if (is_downhill(direction_.slope) || !(has_curvature() || descent_.is_relative))
    return use_direction();
  forget_curvature();
  descent_.is_relative = false;
  return await_direction(begin_direction());
}

/// The model's step is its guess at the distance to the minimum, and half its slope at the gain.
Verdict DescentSearch::use_direction() {
  if (!is_downhill(direction_.slope)) return give_up(Cause::rounding);
  const Purpose purpose = descent_.purpose;
  if (aims_at_minimum()) {
    const Evidence evidence{direction_.relative_step, -direction_.slope / 2,
                            purpose == Purpose::confirm && !has_preconditioner()};
    Ending ending = judge_.claim(evidence);
    const bool is_hidden = purpose == Purpose::retry && !options().wants_the_limit() &&
                           judge_.is_negligible(evidence, Ending::rounding);
    if (ending == Ending::none && is_hidden) ending = Ending::rounding;
    // Another direction costs nothing, unless it takes products.
    if (ending != Ending::none && purpose == Purpose::next_iteration && !needs_products())
      return aim_in_other_metric(Purpose::confirm);
    if (ending != Ending::none) return claim(ending);
  }
  if (purpose != Purpose::retry && judge_.has_stalled()) return give_up(Cause::rounding);
  if (purpose == Purpose::next_iteration && judge_.is_halfway_to_stall())
    return aim_in_other_metric(Purpose::escape_stall);
  begin_line_search();
  return place_trial() ? Verdict{} : retry(Cause::rounding);
}

void DescentSearch::begin_line_search() {
  if (!has_curvature()) finish(steepest_descent_step());
  LineSearch& line = descent_.line;
  line.begin(direction_.slope, direction_.longest_step);
  line.length = direction_.length;
  line.least_step = direction_.least_step;
  state_.diagnosis = {};
  // A model that has seen little curvature can suggest a wild step, where a simulation would fail.
  if (has_curvature())
    line.step =
        std::min(line.step, threshold::clearly / std::min(direction_.reach, direction_.length));
}

/// Follows a line search that has found no lower point: tries the other metric where rounding is to
/// blame, and otherwise steepest descent.
Verdict DescentSearch::retry(Cause cause) {
  // A mean over other ranks may have rescaled the objective, so look again.
  if (descent_.total_weight != conditions().total_weight && descent_.total_weight > 0)
    return ask_for_accepted();
  const bool may_be_noise = cause == Cause::rough_objective && !judge_.noise.is_current();
  if (state_.diagnosis.has_jumped() || may_be_noise || ++descent_.failed_searches > 2)
    return give_up(cause);
  if (descent_.failed_searches == 1 && cause == Cause::rounding)
    return aim_in_other_metric(Purpose::retry);
  if (!has_curvature() || cause == Cause::rounding) return give_up(cause);
  forget_curvature();
  descent_.is_relative = false;
  return find_direction(Purpose::retry);
}

}  // namespace talweg::detail
