#include "methods/mma/search.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace talweg::detail {
namespace {

/// Plain MMA lets a trial violate a constraint by this share of what it varies over the entries'
/// sizes. The next approximations remove so much.
constexpr double tolerated_violation = 0.1;

/// Within this share of their widths, the slopes of a function say what it does.
constexpr double smooth_length = 0.05;

constexpr std::int64_t most_trials = 30;

/// An unexplained change that turns its sign so often is worth a measurement of the noise.
constexpr std::int64_t noisy_turns = 3;

}  // namespace

MmaSearch::MmaSearch(const Setup& setup, ConstrainedState& constrained, MmaState& state)
    : ConstrainedSearch(setup, constrained, MmaApproximation::capacity(setup.constraints),
                        {1e-6, 1}),
      own_(state),
      approximation_(vectors_, sides_, state_, state) {}

Verdict MmaSearch::begin_at(Start start) {
  if (start == Start::first) {
    own_.rounds = 0;
    own_.is_relaxed = own_.is_wary = false;
    // Multipliers of 0 would put every entry on a limit, where the dual has no curvature to go by.
    for (const Side& side : sides_) own_.dual[side.function] = side.sign / functions();
  }
  approximation_.accept(evaluation_, own_options(), start == Start::first,
                        constrained_.settled_iterations);
  finish_accepting(false);
  if (start != Start::same) convexity().reset(own_options().conservative);
  own_.move_share = 1;
  own_.idle_iterations = own_.failures = 0;
  own_.trials = 1;  // as if the last trial had failed, so that GCMMA's first asks for values alone
  return begin_iteration();
}

Verdict MmaSearch::judge_trial() {
  const bool is_judged = std::exchange(own_.is_trial_accepted, false);
  if (!evaluation_.is_finite) {
    own_.move_share = std::min(own_.move_share, own_.length / own_options().move_limit) / 4;
    own_.failures = 2;
    if (own_.move_share < 1e-8) return conclude(Cause::failed_evaluations);
    return try_again(true, Cause::failed_evaluations);
  }
  if (is_judged) return accept();
  if (has_met_noise()) return measure_noise();
  const bool is_conservative = own_options().conservative;
  if (is_conservative ? convexity().has_kept_promises(evaluation_) : is_tolerable()) {
    if (is_conservative || own_.is_wary) convexity().ease(evaluation_);
  } else if (is_worth_another_trial()) {
    return reject();
  } else {
    convexity().reset(is_conservative);
    forget_records(true);
  }
  if (evaluation_.has_derivatives) return accept();
  own_.is_trial_accepted = true;
  return ask_for_trial(true);
}

/// Where the slopes do not explain the values, either the caller is changing the objective, which
/// shifts it one way, or it has noise, which shifts it both ways.
bool MmaSearch::has_met_noise() {
  const Sample trial = evaluation_.sample(0, state_.values[0]);
  const double mismatch = trial.mismatch();
  if (!evaluation_.has_derivatives || own_.length >= smooth_length || judge_.noise.is_current() ||
      std::abs(mismatch) <=
          std::abs(trial.bend()) + std::abs(trial.by_first_slope) + judge_.noise(0))
    return false;
  own_.turns += std::exchange(own_.last_mismatch, mismatch) * mismatch < 0 ? 1 : 0;
  if (own_.turns < noisy_turns) return false;
  own_.turns = 0;
  return true;
}

/// Plain MMA takes any trial that does no harm, and any at which the caller has changed a function.
bool MmaSearch::is_tolerable() const {
  if (own_.length < smooth_length && functions_have_changed()) return true;
  const Feasibility is = feasibility();
  double before = 0;
  double after = 0;
  bool does_harm = false;
  for (int k = 1; k < functions(); ++k) {
    const double violation = constraints_[k - 1].violation(evaluation_.values[k]);
    // A violation where the constraint has gone flat could never be removed again.
    const double range = std::min(std::max(state_.variations[k], std::abs(state_.values[k])),
                                  threshold::clearly * evaluation_.functions[k].magnitude);
    does_harm = does_harm ||
                violation > std::max(is.violation(k), tolerated_violation * range) + is.noise(k);
    before += std::abs(state_.multipliers[k]) * is.violation(k);
    after += std::abs(state_.multipliers[k]) * violation;
  }
  // Constraints that conflict must be free to trade one violation for another.
  if (does_harm && !(own_.is_relaxed && after < before)) return false;
  // The objective may rise by what the multipliers say that a lower violation is worth.
  const double rise = evaluation_.values[0] - state_.values[0];
  const double foreseen = own_.predicted_change(0, 1);
  return rise <= std::max({2 * (before - after), 2 * foreseen, 0.0}) + 2 * is.noise(0);
}

/// Curvature makes up for an excess, unless the step was so long that the values are wild.
Verdict MmaSearch::reject() {
  if (diagnose(evaluation_.sample(0, state_.values[0])) && !state_.diagnosis.has_jumped())
    return conclude(state_.diagnosis.cause());
  if (own_.trials == most_trials) return conclude(Cause::rough_objective);
  const double divisor = !convexity().raise(evaluation_) ? 10 : own_.trials > 1 ? 2 : 0;
  if (divisor > 0)
    own_.move_share = std::min(own_.move_share, own_.length / own_options().move_limit) / divisor;
  own_.trials += 1;
  own_.is_wary = true;
  return try_again(!own_options().conservative, Cause::rough_objective);
}

/// An excess that stays as the step shrinks comes from a change of the functions, or from noise.
bool MmaSearch::is_worth_another_trial() {
  if (own_.trials > 0 && own_.length >= std::min(own_.last_length / 3, smooth_length)) return true;
  const double excess = convexity().largest_excess(evaluation_);
  const double before = std::exchange(own_.last_excess, excess);
  own_.last_length = own_.length;
  return own_.trials == 0 || excess < 0.8 * before || !std::isfinite(excess);
}

Verdict MmaSearch::try_again(bool with_derivatives, Cause if_stuck) {
  const Outlook outlook = solve();
  if (outlook.relative_step > 0) return ask_for_trial(with_derivatives);
  record(outlook);
  return conclude(if_stuck);
}

/// Along a step, a smooth function changes by an amount between those that its two slopes predict.
bool MmaSearch::functions_have_changed() const {
  for (int k = 0; k < functions(); ++k) {
    const Evaluation::Function& function = evaluation_.functions[k];
    const double mismatch = evaluation_.values[k] - state_.values[k] - function.estimated_change();
    const double slopes = std::abs(function.slope_before) + std::abs(function.slope_after);
    const double curving = state_.variations[k] * (1e-6 + own_.length * own_.length);
    if (std::abs(mismatch) >
        3 * slopes + curving + 1e-4 * std::abs(evaluation_.values[k]) + 2 * judge_.noise(k))
      return true;
  }
  return false;
}

Verdict MmaSearch::accept() {
  const bool has_changed = functions_have_changed();
  const bool was_cut_at_once = own_.rounds == 0 && own_.length < 1e-2;
  if (was_cut_at_once) shrink_guess(own_.length);
  if (has_changed) forget_records(true);
  sizes_.accept(evaluation_.parameters);
  const MmaApproximation::Curvatures& modelled =
      approximation_.accept(evaluation_, own_options(), false, constrained_.settled_iterations);
  has_changed ? convexity().reset(own_options().conservative)
              : convexity().make_up(evaluation_, modelled);
  finish_accepting(true, own_.is_capped || own_.move_share < 1);
  own_.move_share = was_cut_at_once ? 1 : std::min(1.0, 2 * own_.move_share);
  own_.rounds += 1;
  own_.failures -= own_.failures > 0 ? 1 : 0;
  return has_run_off(own_.is_capped) ? Verdict{Ending::unbounded} : begin_iteration();
}

Verdict MmaSearch::begin_iteration() {
  const bool conservative = own_options().conservative;
  // Derivatives at a trial save an evaluation if it is accepted, and are wasted if it is not.
  const bool expects_success = std::exchange(own_.trials, 0) == 0 || !conservative;
  own_.is_trial_accepted = false;
  Outlook outlook = solve();
  if (outlook.relative_step == 0) {  // ρ may stem from a wild point that is far behind
    for (double& missing : own_.missing_convexity) missing /= 1000;
    outlook = solve();
  }
  const std::optional<Verdict> verdict = review(outlook);
  return verdict ? *verdict : ask_for_trial(expects_success);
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

/// The approximations are no model of the curvature, so a short step only says when to check.
std::optional<Verdict> MmaSearch::review(const Outlook& outlook) {
  if (const auto verdict = judge(outlook, outlook.gap * outlook.length / 2)) return verdict;
  const bool is_stuck = outlook.relative_step == 0 || judge_.has_stalled();
  const bool is_stationary =
      own_.is_relaxed && !feasibility().is_feasible() && violation_is_stationary(outlook);
  const bool is_idle = is_stationary && !own_.is_capped && outlook.relative_step <= 1e-3;
  own_.idle_iterations = is_idle ? own_.idle_iterations + 1 : 0;
  if (own_.idle_iterations == 3 || (is_stuck && is_stationary)) return give_up_on_constraints();
  if (!is_stuck) return std::nullopt;
  // Between constraints that conflict, the iterates may tremble, and never look stationary.
  if (outlook.relative_step <= 1e-2 && !feasibility().is_feasible())
    return give_up_on_constraints();
  return conclude(own_.failures > 0 ? Cause::failed_evaluations : Cause::rounding);
}

}  // namespace talweg::detail
