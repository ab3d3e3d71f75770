// The half of SqpSearch that leads from a direction to an accepted point.

#include <algorithm>
#include <cmath>
#include <utility>

#include "methods/sqp/search.hpp"

namespace talweg::detail {

Ending SqpSearch::begin_line_search(const Outlook& outlook) {
  merit().raise_penalties();
  own_.length = outlook.length;
  own_.cap = outlook.cap;
  own_.trials = own_.failures = 0;
  own_.step = std::min({1.0, own_.radius / outlook.length, 1 / outlook.cap});
  return outlook.reach > 0 ? place_trial() : give_up(Cause::rounding);
}

Ending SqpSearch::place_trial() {
  kernels_.move(own_.step);
  return ask_for_trial(true);
}

Ending SqpSearch::judge_trial() {
  measure_first_trial(own_.step * own_.length);
  if (evaluation_.is_finite && merit().accepts(evaluation_)) return accept();
  own_.trials += 1;
  if (evaluation_.is_finite) return diagnose();
  own_.failures += 1;
  own_.step /= 4;
  const bool has_room = own_.step * state_.reach > 1e-10 && own_.trials < 30;
  return has_room ? place_trial() : give_up(Cause::failed_evaluations);
}

Ending SqpSearch::accept() {
  const double length = own_.step * own_.length;
  const bool is_capped = own_.step * own_.cap > 0.99;
  const double step_before = std::exchange(own_.last_step, own_.step);
  const bool is_short = !verdicts().is_feasible() && own_.step < std::min(1e-2, 2 * step_before) &&
                        !is_capped && own_.failures == 0;
  const bool was_flat = state_.variations[0] == 0 && !own_.is_relaxed;
  if (state_.iterations == 0 && state_.evaluations > 2) shrink_guess(length);
  merit().remember(evaluation_);
  prepare_to_accept();
  kernels_.accept(evaluation_, state_.multipliers, static_cast<int>(own_.next_slot));
  record_accepted(true);
  own_.next_slot = (own_.next_slot + 1) % history_;
  own_.pairs = std::min<std::int64_t>(own_.pairs + 1, history_);
  if (has_run_off(is_capped)) return Ending::unbounded;

  // A step that was cut short says nothing of convergence.
  if (own_.step < 1) state_.objective_before = StepReport::unknown;
  own_.radius = own_.trials == 0 ? std::min(std::max(own_.radius, 20 * length), 100.0)
                                 : std::max(2 * length, own_.radius / 10);
  model_.measure();
  model_.learn_curvature();
  review_relaxation(is_short);
  if (was_flat && state_.variations[0] > 0) end_relaxation();  // only now has it shown its unit
  return aim();
}

/// Looks at a rejected trial for signs that a shorter one would do no better. The mismatch between
/// the objective's change and its slopes stays if the objective has jumped, and shrinks only in
/// proportion to the step if the gradient is wrong.
Ending SqpSearch::diagnose() {
  const Evaluation::Function& objective = evaluation_.functions[0];
  const double estimate = std::abs(objective.estimated_change());
  const double signed_mismatch = objective.value - state_.values[0] - objective.estimated_change();
  const double before = std::exchange(own_.last_mismatch, signed_mismatch);
  const double mismatch = std::abs(signed_mismatch);
  const bool is_clear = mismatch > 100 * verdicts().noise(0);
  const bool is_straight =
      std::abs(objective.slope_after - objective.slope_before) < mismatch / 100;
  if (is_clear && is_straight && own_.trials > 1 && mismatch > 200 * estimate &&
      std::abs(signed_mismatch - before) < mismatch / 100)
    return Ending::objective_changed;

  const double reach = own_.step * state_.reach;
  const bool is_tiny = reach < std::max(1e-4, 1e5 * planes_.precision());
  if (is_clear && is_straight && is_tiny && own_.trials > 2 && mismatch > estimate / 10) {
    const bool is_in_proportion = mismatch < std::abs(before) / 1.5 && mismatch < 100 * estimate;
    return give_up(is_in_proportion ? Cause::wrong_gradient : Cause::rough_objective);
  }
  const bool is_done = verdicts().minimum_is_near() && (own_.trials > 2 || state_.reach < 1e-7);
  if (!is_done && reach > 100 * planes_.precision() && own_.trials < 20 && merit().slope() < 0)
    return shorten();
  return give_up(own_.failures > 0 ? Cause::failed_evaluations
                 : is_clear        ? Cause::rough_objective
                                   : Cause::rounding);
}

Ending SqpSearch::shorten() {
  // Without pairs the model's curvature is a guess, which may be far off, as at a minimum.
  const Evaluation::Function& objective = evaluation_.functions[0];
  const double curvature = (objective.slope_after - objective.slope_before) /
                           (square(own_.step) * own_.direction_square);
  if (own_.pairs == 0 && !own_.is_relaxed && !state_.is_blind && verdicts().is_feasible() &&
      is_trial_quadratic() && curvature > 1e6 * own_.curvature) {
    own_.curvature = curvature;
    model_.measure();
    return aim();
  }
  const double rise = merit().at(evaluation_);
  const double predicted = own_.step * merit().slope();
  const double share = rise > 0 ? -predicted / (2 * (rise - predicted)) : 0.5;
  own_.step *= std::clamp(share, own_.pairs == 0 ? 1e-3 : 0.1, 0.5);
  return place_trial();
}

}  // namespace talweg::detail
