// The half of SqpSearch that leads from a direction to an accepted point.

#include <algorithm>
#include <cmath>
#include <utility>

#include "methods/sqp/search.hpp"

namespace talweg::detail {

Verdict SqpSearch::begin_line_search(const Outlook& outlook) {
  state_.diagnosis = {};
  own_.length = outlook.length;
  own_.cap = outlook.cap;
  own_.trials = own_.failures = 0;
  own_.step = std::min({1.0, own_.radius / outlook.length, 1 / outlook.cap});
  return outlook.relative_step > 0 ? place_trial() : retry(Cause::rounding);
}

Verdict SqpSearch::place_trial() {
  kernels_.move(own_.step);
  return ask_for_trial(true);
}

Verdict SqpSearch::judge_trial() {
  if (evaluation_.is_finite && merit().accepts(evaluation_)) return accept();
  own_.trials += 1;
  if (evaluation_.is_finite) return reject();
  own_.failures += 1;
  own_.step /= 4;
  const bool has_room = own_.step * constrained_.relative_step > 1e-10 && own_.trials < 30;
  return has_room ? place_trial() : retry(Cause::failed_evaluations);
}

Verdict SqpSearch::accept() {
  const double length = own_.step * own_.length;
  const bool is_capped = own_.step * own_.cap > 0.99;
  const double step_before = std::exchange(own_.last_step, own_.step);
  const bool is_short = !feasibility().is_feasible() &&
                        own_.step < std::min(1e-2, 2 * step_before) && !is_capped &&
                        own_.failures == 0;
  const bool was_flat = state_.variations[0] == 0 && !own_.is_relaxed;
  if (state_.iterations == 0 && state_.evaluations > 2) shrink_guess(length);
  merit().remember(evaluation_);
  sizes_.accept(evaluation_.parameters);
  kernels_.accept(evaluation_, state_.multipliers, static_cast<int>(own_.next_slot));
  finish_accepting(true, own_.step < 1);
  own_.next_slot = (own_.next_slot + 1) % history_;
  own_.pairs = std::min<std::int64_t>(own_.pairs + 1, history_);
  if (has_run_off(is_capped)) return {Ending::unbounded};

  own_.radius = own_.trials == 0 ? std::min(std::max(own_.radius, 20 * length), 100.0)
                                 : std::max(2 * length, own_.radius / 10);
  model_.measure();
  model_.learn_curvature();
  review_relaxation(is_short);
  if (was_flat && state_.variations[0] > 0) end_relaxation();  // only now has it shown its unit
  return find_direction();
}

Verdict SqpSearch::reject() {
  const Sample trial = evaluation_.sample(0, state_.values[0]);
  const bool is_conclusive = diagnose(trial);
  // A shorter step cannot help where this one has changed neither the value nor the slope.
  const bool is_lost = trial.change == 0 && trial.bend() == 0;
  const bool is_hidden =
      (is_lost || -own_.step * merit().slope() <= judge_.noise(0)) && feasibility().is_feasible();
  if (is_conclusive || is_hidden || judge_.is_idle(own_.step * constrained_.relative_step) ||
      own_.trials == 20 || !(merit().slope() < 0))
    return retry(own_.failures > 0 ? Cause::failed_evaluations : state_.diagnosis.cause());
  return shorten();
}

/// Whether the objective's values and slopes at both ends of the trial's step fit a parabola.
bool SqpSearch::is_trial_quadratic() const {
  const Sample trial = evaluation_.sample(0, state_.values[0]);
  return std::abs(trial.mismatch()) <= std::abs(trial.bend()) / 10 + 2 * judge_.noise(0);
}

Verdict SqpSearch::shorten() {
  // Without pairs the model's curvature is a guess, which may be far off, as at a minimum.
  const Evaluation::Function& objective = evaluation_.functions[0];
  const double curvature = (objective.slope_after - objective.slope_before) /
                           (square(own_.step) * own_.direction_square);
  if (own_.pairs == 0 && !own_.is_relaxed && !constrained_.is_blind &&
      feasibility().is_feasible() && is_trial_quadratic() && curvature > 1e6 * own_.curvature) {
    own_.curvature = curvature;
    model_.measure();
    return find_direction();
  }
  const double rise = merit().at(evaluation_);
  const double predicted = own_.step * merit().slope();
  const double share = rise > 0 ? -predicted / (2 * (rise - predicted)) : 0.5;
  const double tried = own_.step;
  const double shorter = tried * std::clamp(share, own_.pairs == 0 ? 1e-3 : 0.1, 0.5);
  // Where only the constraints' curvature has spoiled the step, a bent one may be as long.
  const bool is_to_blame =
      !own_.is_relaxed && functions() > 1 &&
      evaluation_.lagrangian(state_.multipliers, state_.values).change < rise / 2;
  const double bent = own_.trials == 1 ? tried : tried / 2;
  if (is_to_blame && own_.trials <= 3 && model_.correct(feasibility(), evaluation_, tried, bent)) {
    own_.step = bent;
  } else {
    own_.step = shorter;
    if (own_.trials > 1 && !own_.is_relaxed && functions() > 1)
      model_.correct(feasibility(), evaluation_, tried, shorter);
  }
  return place_trial();
}

}  // namespace talweg::detail
