#include "methods/gauss_newton/verdicts.hpp"

#include <cmath>
#include <numeric>

namespace talweg::detail {
namespace {

/// A change of the objective counts as measured if it is this many times the estimate of its noise.
constexpr double clearly = 1e3;

}  // namespace

/// Ever shorter steps may be accepted for a long time: with a wrong Jacobian, whose error does not
/// fall as they shrink, and along a wall of failed evaluations.
void FitVerdicts::note_gain(double gain) {
  const Cause suspected = std::exchange(state_.cause, Cause::none);
  const bool was_blocked = suspected == Cause::failed_evaluations;
  if (state_.predicted > clearly * fit_.noise()) {
    const bool is_poor = gain < state_.predicted / 4 || suspected == Cause::wrong_gradient;
    state_.poor_iterations = is_poor ? state_.poor_iterations + 1 : 0;
  }
  const Standing& at = state_.standing;
  if (gain > 1e-6 * std::min(at.objective, at.first_objective - at.objective)) {
    state_.blocked_iterations = 0;
  } else if (was_blocked) {
    ++state_.blocked_iterations;
  }
}

Ending FitVerdicts::arrive() {
  Standing& at = state_.standing;
  state_.largest.resize(fit_.size());
  state_.largest_norms.resize(fit_.size());
  at.projected_gradient = at.gradient_norm = 0;
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    state_.largest[i] = std::max(state_.largest[i], std::abs(state_.accepted[i]));
    state_.largest_norms[i] = std::max(state_.largest_norms[i], fit_.model.norms[i]);
    const double slope = fit_.room(i) > 0 ? std::abs(fit_.model.gradient[i]) : 0;
    at.projected_gradient = std::max(at.projected_gradient, slope);
    at.gradient_norm = std::hypot(at.gradient_norm, slope);
  }
  if (!state_.has_accepted) {
    state_.start = state_.accepted;
    at.first_objective = at.objective;
    at.first_gradient = at.gradient_norm;
  }
  if (state_.blocked_iterations < 4 && state_.poor_iterations < 20)
    return fit_.options->tolerance_met(at);
  state_.cause = state_.blocked_iterations < 4 ? Cause::wrong_gradient : Cause::failed_evaluations;
  return Ending::no_progress;
}

double FitVerdicts::step_tolerance() const {
  const GaussNewtonOptions& options = *fit_.options;
  if (!is_automatic(options.step_tolerance)) return options.step_tolerance;
  return options.wants_the_limit() ? 0 : fit_.is_float() ? 1e-5 : 1e-8;
}

bool FitVerdicts::may_be_over() const {
  return state_.predicted <= fit_.noise() ||
         fit_.reach(steps_.step()) <= std::max(step_tolerance(), 2 * fit_.precision());
}

/// An entry that is a rounding error away from its bound counts as held too.
bool FitVerdicts::is_free(std::int64_t i) const {
  const double room = fit_.room(i);
  return fit_.model.norms[i] > 0 && (room > std::sqrt(fit_.precision()) * fit_.size_of_entry(i) ||
                                     room * std::abs(fit_.model.gradient[i]) > fit_.noise());
}

/// The damping is just large enough that a direction which the data do not determine shows no gain.
std::optional<FitVerdicts::Remainder> FitVerdicts::remainder() {
  const Linearization& model = fit_.model;
  const bool is_by_parameters = model.form == Form::parameters;
  scales_.resize(fit_.size());
  zeros_.assign(fit_.size(), 0);
  double least_gain = 0;  // what the best entry could gain alone
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    scales_[i] = is_free(i) ? 1 / model.norms[i] : 0;
    least_gain = std::max(least_gain, std::pow(model.gradient[i] * scales_[i], 2) / 2);
  }
  double damping = model.by_qr && is_by_parameters ? 1e-17 : 1e-14;
  double share = steps_.factor(scales_, damping, 1e-10);
  if (share < 1e-10 && state_.needs_qr && !model.by_qr &&
      fit_.options->factorization == GaussNewtonOptions::Factorization::as_needed)
    return std::nullopt;
  for (; share == 0 && damping < 1; share = steps_.factor(scales_, damping, 0)) damping *= 100;
  fit_.system.solve(zeros_, step_);
  const double gain = -std::inner_product(step_.begin(), step_.end(), model.gradient.begin(),
                                          fit_.system.curvature(step_) / 2);
  // Rounding has spoiled a step that would clearly raise the model.
  if (!(gain > -fit_.noise())) return Remainder{Range::unbounded, Range::unbounded, damping};
  return Remainder{std::max(gain, least_gain), fit_.reach(step_), damping};
}

/// A step can be short beside an entry with a large offset, and a gain can be small beside a large
/// constant. So both must be small, unless rounding is the limit.
Ending FitVerdicts::before_trial(const Remainder& left) {
  const Standing& at = state_.standing;
  const double tolerance = step_tolerance();
  if (left.reach <= tolerance &&
      left.gain <= tolerance * std::max(at.objective, tolerance * at.first_objective))
    return Ending::step_tolerance;
  // The model still leads on where the objective is too coarse to confirm its steps.
  const bool is_closing_in = left.gain < 0.9 * std::exchange(state_.last_remaining_gain, left.gain);
  const bool is_hidden = left.gain <= 2 * fit_.noise();
  const bool is_idle = left.reach <= 2 * fit_.precision() || state_.length == 0;
  return (is_hidden && (!is_closing_in || is_idle)) || left.reach <= fit_.precision()
             ? Ending::rounding
             : Ending::none;
}

/// As steps shrink, the rise of a smooth objective falls faster than the predicted gain. With a
/// wrong Jacobian it falls in proportion, with noise it does not fall, and after a change it stays
/// the same.
void FitVerdicts::note_rejection(double rise) {
  const double resolution = clearly * fit_.noise();
  const double ratio = rise / state_.predicted;
  const auto repeats = [&](double now, double before) {
    return state_.rejections > 1 && std::abs(now - before) <= 0.2 * std::abs(now);
  };
  if (!std::isfinite(rise)) {
    state_.cause = Cause::failed_evaluations;
  } else if (rise <= resolution) {
    if (state_.cause == Cause::rough_objective) state_.cause = Cause::none;
  } else if (state_.predicted > resolution) {
    state_.cause = repeats(ratio, state_.last_ratio) ? Cause::wrong_gradient : Cause::none;
  } else if (state_.cause != Cause::wrong_gradient) {
    state_.cause = Cause::rough_objective;
  }
  state_.has_changed = rise > resolution && state_.rejections > 1 &&
                       std::abs(rise - state_.last_rise) <= 1e-3 * rise;
  state_.last_ratio = ratio;
  state_.last_rise = rise;
}

bool FitVerdicts::is_small(double reach) const {
  return reach <= rounding_reach() || state_.predicted <= clearly * fit_.noise();
}

/// At a minimum where J is singular, the undamped step is useless. The residuals are then at right
/// angles to every column. The column of an entry such as a width may vanish with it, so that one
/// is measured by its largest norm.
bool FitVerdicts::is_stationary() const {
  const double squares = 2 * state_.standing.objective;
  const double most =
      std::max(clearly * fit_.noise(), (1e-9 + std::pow(100 * fit_.jacobian_error(), 2)) * squares);
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    const bool is_zero = std::abs(state_.accepted[i]) < 1e-4 * state_.largest[i];
    const double norm = is_zero ? state_.largest_norms[i] : fit_.model.norms[i];
    if (is_free(i) && std::pow(fit_.model.gradient[i] / norm, 2) > std::min(most, 1e-4 * squares))
      return false;
  }
  return true;
}

/// Far out in a valley that never ends, rounding hides the gain, but the undamped step still goes
/// on.
bool FitVerdicts::has_run_off() const {
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    const double size = std::max(std::abs(state_.start[i]), fit_.unknowns[i].scale);
    if (size > 0 && std::abs(state_.accepted[i]) > 1e4 * size &&
        std::abs(step_[i]) > 1e-3 * std::abs(state_.accepted[i]))
      return true;
  }
  return false;
}

Ending FitVerdicts::after_rejection(const Remainder& left, bool is_stuck) {
  const Standing& at = state_.standing;
  const double reach = std::max(rounding_reach(), std::sqrt(fit_.options->noise));
  const bool is_near = left.reach <= reach &&
                       left.gain <= reach * std::max(at.objective, reach * at.first_objective);
  const bool is_hidden = left.gain <= (left.reach <= reach ? clearly : 10) * fit_.noise();
  if (is_near || is_hidden) return Ending::rounding;
  if (!is_stuck) return Ending::none;
  if (state_.has_changed) return Ending::objective_changed;
  if (state_.poor_iterations >= 3) state_.cause = Cause::wrong_gradient;
  return is_stationary() ? Ending::rounding : Ending::no_progress;
}

/// An entry that has lost its effect may have run off, unless a bound has switched its term off.
/// And differences may have missed an entry that is far smaller than it should be.
bool FitVerdicts::is_on_plateau() const {
  bool has_effect = false;
  bool has_lost_effect = false;
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    const bool is_frozen = fit_.unknowns[i].lower == fit_.unknowns[i].upper;
    if (fit_.room(i) == 0 && !is_frozen) return false;
    has_effect = has_effect || fit_.model.norms[i] > 0 || is_frozen;
    const bool could_have_effect =
        state_.largest_norms[i] > 0 || (fit_.options->takes_differences() && !is_frozen);
    has_lost_effect = has_lost_effect ||
                      (fit_.model.norms[i] == 0 && could_have_effect && state_.accepted[i] != 0);
  }
  return state_.standing.objective > 0 && (!has_effect || has_lost_effect);
}

Ending FitVerdicts::confirm(Ending ending) {
  const Cause suspected = std::exchange(state_.cause, Cause::none);
  const bool is_claim = status_of(ending) == Status::converged && ending != Ending::objective_share;
  if (ending == Ending::no_progress) {
    state_.cause = suspected != Cause::none ? suspected : Cause::rounding;
  } else if (is_claim && (is_on_plateau() || (ending == Ending::rounding && has_run_off()))) {
    state_.cause = Cause::rounding;
  } else if (ending == Ending::rounding && !fit_.options->accepts_rounding()) {
    state_.cause = Cause::tolerance_too_small;
  }
  return state_.cause == Cause::none ? ending : Ending::no_progress;
}

}  // namespace talweg::detail
