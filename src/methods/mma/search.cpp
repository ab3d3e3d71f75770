#include "methods/mma/search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace talweg::detail {

MmaSearch::MmaSearch(const Executor& executor, const std::vector<Batch>& batches,
                     const BoundConstraints& constraints, ConstrainedState& search, MmaState& state)
    : ConstrainedSearch(executor, batches, constraints, search,
                        MmaApproximation::capacity(constraints), {1e-6, 1}),
      own_(state),
      approximation_(planes_, sides_, search, state) {}

Ending MmaSearch::begin(Start start) {
  if (start == Start::first) {
    own_.rounds = 0;
    own_.is_relaxed = false;
    // Multipliers of 0 would put every entry on a limit, where the dual has no curvature to go by.
    for (const Side& side : sides_) own_.dual[side.function] = side.sign / functions();
  }
  approximation_.accept(evaluation_, own_options(), start == Start::first);
  record_accepted(false);
  if (start != Start::same) {
    convexity().reset(own_options().conservative);
    own_.contradictions = 0;
  }
  own_.move_share = 1;
  own_.idle_iterations = 0;
  own_.trials = 1;  // as if the last trial had failed, so that GCMMA's first asks for values alone
  return begin_iteration();
}

Ending MmaSearch::judge_trial() {
  measure_first_trial(own_.length);
  const bool is_judged = std::exchange(own_.is_trial_accepted, false);
  if (!evaluation_.is_finite) {
    own_.move_share = std::min(own_.move_share, own_.length / own_options().move_limit) / 4;
    if (own_.move_share < 1e-8) return verdicts().give_up(Cause::failed_evaluations);
    return try_again(true, Cause::failed_evaluations);
  }
  if (is_judged) return accept();
  if (own_options().conservative) {
    if (convexity().has_kept_promises(evaluation_)) {
      convexity().ease(evaluation_);
    } else if (is_worth_another_trial()) {
      if (belies_gradient()) return verdicts().give_up(Cause::wrong_gradient);
      convexity().raise(evaluation_);
      own_.trials += 1;
      return try_again(false, Cause::rough_objective);
    } else {
      convexity().reset(true);
    }
  } else if (is_first_trial_far_too_long()) {
    own_.move_share /= 100;
    return try_again(true, Cause::rounding);
  }
  if (evaluation_.has_derivatives) return accept();
  own_.is_trial_accepted = true;
  return ask_for_trial(true);
}

/// That happens where the start is a minimum already, or its size had to be guessed.
bool MmaSearch::is_first_trial_far_too_long() {
  if (own_.rounds > 0 || !verdicts().is_feasible() ||
      own_.length < (state_.is_blind ? 1e-40 : 100 * planes_.precision()))
    return false;
  const auto is_far_exceeded = [&](const Side& side) {
    const Evaluation::Function& function = evaluation_.functions[side.function];
    const double slack = std::abs(state_.values[side.function] - side.level);
    return side.sign * (function.value - side.level) >
           100 * (slack + std::abs(function.slope_before)) + state_.variations[side.function];
  };
  const Evaluation::Function slopes = evaluation_.lagrangian(state_.multipliers);
  return (slopes.slope_before < 0 && slopes.slope_after > -100 * slopes.slope_before) ||
         std::any_of(sides_.begin(), sides_.end(), is_far_exceeded);
}

/// An excess that stays as the step shrinks comes from a change of the functions, or from noise.
bool MmaSearch::is_worth_another_trial() {
  if (own_.trials == 15) return false;
  if (own_.trials > 0 && own_.length >= own_.last_length / 3) return true;
  const double excess = convexity().largest_excess(evaluation_);
  const double before = std::exchange(own_.last_excess, excess);
  own_.last_length = own_.length;
  return own_.trials == 0 || excess < 0.8 * before || !std::isfinite(excess);
}

/// Whether two very short trials have both risen in proportion to the fall that they promised.
bool MmaSearch::belies_gradient() {
  const Evaluation::Function& objective = evaluation_.functions[0];
  const double ratio = (objective.value - state_.values[0]) / objective.slope_before;
  const double before = std::exchange(own_.last_ratio, ratio);
  return own_.trials > 1 && own_.length < 1e-4 && ratio < 0 && std::abs(ratio / before - 1) < 0.02;
}

Ending MmaSearch::try_again(bool with_derivatives, Cause if_stuck) {
  const Outlook outlook = solve();
  if (outlook.reach > 0) return ask_for_trial(with_derivatives);
  verdicts().record(outlook);
  return verdicts().give_up(if_stuck);
}

/// Along a step, a smooth function changes by an amount between those that its two slopes predict.
bool MmaSearch::functions_have_changed() const {
  for (int k = 0; k < functions(); ++k) {
    const Evaluation::Function& function = evaluation_.functions[k];
    const double mismatch = function.value - state_.values[k] - function.estimated_change();
    const double slopes = std::abs(function.slope_before) + std::abs(function.slope_after);
    const double curving = state_.variations[k] * (1e-6 + own_.length * own_.length);
    if (std::abs(mismatch) > 3 * slopes + curving + 1e-4 * std::abs(function.value)) return true;
  }
  return false;
}

Ending MmaSearch::accept() {
  const Evaluation::Function& objective = evaluation_.functions[0];
  const double change = objective.value - state_.values[0];
  const bool has_changed = functions_have_changed();
  if (!has_changed && std::abs(change) > 100 * verdicts().noise(0) + 1e-5 * state_.variations[0]) {
    const bool belies = change * objective.slope_before < 0 && change * objective.slope_after < 0;
    own_.contradictions += 0.2 * ((belies ? 1 : 0) - own_.contradictions);
  }
  const bool was_cut_at_once = own_.rounds == 0 && own_.length < 1e-2;
  if (was_cut_at_once) shrink_guess(own_.length);
  if (has_changed) forget_records();
  prepare_to_accept();
  const MmaApproximation::Curvatures& modelled =
      approximation_.accept(evaluation_, own_options(), false);
  has_changed ? convexity().reset(own_options().conservative)
              : convexity().make_up(evaluation_, modelled);
  record_accepted(true);
  own_.move_share = was_cut_at_once ? 1 : std::min(1.0, 2 * own_.move_share);
  own_.rounds += 1;
  return has_run_off(own_.is_capped) ? Ending::unbounded : begin_iteration();
}

Ending MmaSearch::begin_iteration() {
  const bool conservative = own_options().conservative;
  if (!conservative) std::fill(own_.convexity.begin(), own_.convexity.end(), 0.0);
  // Derivatives at a trial save an evaluation if it is accepted, and are wasted if it is not.
  const bool expects_success = std::exchange(own_.trials, 0) == 0 || !conservative;
  own_.is_trial_accepted = false;
  // A step that was cut short says nothing of convergence.
  if (own_.is_capped || own_.move_share < 1) state_.objective_before = StepReport::unknown;
  Outlook outlook = solve();
  if (outlook.reach == 0) {  // ρ may stem from a wild point that is far behind
    for (double& missing : own_.missing_convexity) missing /= 1000;
    outlook = solve();
  }
  const Ending ending = conclude(outlook);
  return ending != Ending::none ? ending : ask_for_trial(expects_success);
}

Outlook MmaSearch::solve() {
  const MmaOptions& options = own_options();
  const double limit = own_.move_share * options.move_limit;
  const Outlook outlook =
      approximation_.solve(options, own_.rounds == 0 ? std::min(limit, options.first_step) : limit);
  own_.length = outlook.length;
  own_.is_capped = outlook.cap > 0.99;
  return outlook;
}

Ending MmaSearch::conclude(const Outlook& outlook) {
  const bool distrusts_gradient = own_.contradictions > 0.45;
  const Ending ending = verdicts().judge(outlook);
  if (ending != Ending::none && !distrusts_gradient) return ending;
  if (ending != Ending::none) {
    state_.cause = Cause::wrong_gradient;
    return Ending::no_progress;
  }
  const bool is_stuck = outlook.reach == 0 || verdicts().has_stalled();
  const bool is_stationary =
      own_.is_relaxed && !verdicts().is_feasible() && verdicts().violation_is_stationary(outlook);
  const bool is_idle = is_stationary && !own_.is_capped && outlook.reach <= 1e-3;
  own_.idle_iterations = is_idle ? own_.idle_iterations + 1 : 0;
  if (own_.idle_iterations == 3 || (is_stuck && is_stationary))
    return verdicts().give_up_on_constraints();
  if (!is_stuck) return Ending::none;
  // Between constraints that conflict, the iterates may tremble, and never look stationary.
  if (own_.move_share == 1 && !distrusts_gradient && outlook.reach <= 1e-2 &&
      verdicts().is_far_from_feasible())
    return Ending::infeasible;
  return verdicts().give_up(own_.move_share < 1  ? Cause::failed_evaluations
                            : distrusts_gradient ? Cause::wrong_gradient
                            : outlook.reach == 0 ? Cause::rounding
                                                 : Cause::rough_objective);
}

}  // namespace talweg::detail
