#include "algebra/stopping.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <utility>

namespace talweg::detail {

bool Stopping::is_last_evaluation() const {
  return options_.max_evaluations > 0 && search_.evaluations >= options_.max_evaluations;
}

Ending Stopping::tolerance_met(double before) const {
  return options_.tolerance_met({search_.best, search_.first, before, search_.projected_gradient,
                                 search_.gradient_norm, search_.first_gradient});
}

bool Stopping::wants_the_limit() const { return options_.wants_the_limit(); }

double Stopping::step_tolerance() const {
  if (!is_automatic(options_.step_tolerance)) return options_.step_tolerance;
  if (wants_the_limit()) return 0;
  // In a long run, many more steps of the present length may lie ahead.
  return (is_float() ? 1e-5 : 1e-8) / std::max(1.0, iterations() / 1000);
}

bool Stopping::gradient_has_fallen(double share, bool or_nearby) const {
  return search_.gradient_norm <=
         share * search_.first_gradient * (or_nearby ? search_.steepening : 1);
}

double Stopping::reach_with_gain(double measured, double promised) const {
  const double variation = std::max(gain(), search_.first_change);
  const bool is_felt = promised > std::max(noise(), (is_float() ? 1e-5 : 1e-10) * variation);
  return is_felt && variation > 0 ? std::max(measured, promised / variation) : measured;
}

/// Steps also shrink at a kink, or where parameters have a large offset. There the gradient stays.
double Stopping::calm_reach() const {
  const double tolerance = step_tolerance();
  if (tolerance > 0 && gradient_has_fallen(std::min(100 * tolerance, 0.1), false)) return tolerance;
  return rounding_reach() > 0 ? 8 * precision_ : 0;
}

bool Stopping::stays_calm(bool is_calm, double reach, bool is_exact) {
  const bool is_shortest = search_.calm_iterations == 0 || reach < search_.shortest_reach;
  if (is_shortest) search_.shortest_reach = reach;
  search_.calm_iterations = is_calm ? search_.calm_iterations + 1 : 0;
  // A step that would hardly change a bit is not worth an evaluation.
  const bool is_idle = is_calm && reach <= 8 * precision_ && !wants_the_limit();
  // A gradient that has stopped falling may be that of a flat direction, which takes longer to
  // show.
  const std::int64_t needed = is_exact ? 1 : search_.has_flattened ? 3 : 10;
  return is_idle || (search_.calm_iterations >= needed && is_shortest &&
                     calm_ending() == Ending::step_tolerance);
}

Ending Stopping::calm_ending() const {
  return calm_reach() == step_tolerance() ? Ending::step_tolerance : at_rounding();
}

/// A preconditioner can hide entries whose own steps are short too, so those must be tried.
double Stopping::agreeing_reach(double reach, bool has_preconditioner) const {
  if (calm_ending() != Ending::step_tolerance && !has_preconditioner) return rounding_reach();
  return std::min(calm_reach(), std::max(10 * reach, 100 * precision_));
}

double Stopping::rounding_reach() const {
  if (!gradient_has_fallen(is_float() ? 1e-2 : 1e-4, true)) return 0;
  return std::max(is_float() ? 1e-3 : 1e-6, std::sqrt(options_.noise));
}

Ending Stopping::at_rounding() const {
  return options_.accepts_rounding() ? Ending::rounding : Ending::no_progress;
}

/// Steps may be accepted for ever at the level of rounding, or along a wall of failed evaluations.
Stall Stopping::count_stall(bool is_blocked, double reach) {
  const bool is_lower = search_.best < search_.lowest - (is_blocked ? 1e-6 * gain() : 0);
  const bool is_flatter = search_.gradient_norm < 0.9 * search_.least_gradient;
  search_.has_flattened = search_.gradient_norm < 0.5 * search_.least_gradient;
  if (is_lower) search_.lowest = search_.best;
  if (is_flatter) search_.least_gradient = search_.gradient_norm;
  // Under a large constant, long steps may be gaining what the objective cannot show.
  const double weight = is_blocked ? 3 : reach > (is_float() ? 1e-3 : 1e-6) ? 0.125 : 1;
  const bool has_record = is_lower || is_flatter;
  const double before = std::exchange(search_.stalls, has_record ? 0 : search_.stalls + weight);
  search_.stalled_reach = has_record ? 0 : std::max(search_.stalled_reach, is_blocked ? 1 : reach);

  const bool is_near = search_.stalled_reach <= rounding_reach();
  // The slower a run, the longer the gaps between its records.
  const double limit = std::max(is_near && !wants_the_limit() ? 12.0 : 30.0, iterations() / 10);
  if (search_.stalls >= limit) return is_near ? Stall::at_minimum : Stall::elsewhere;
  return before < limit / 2 && search_.stalls >= limit / 2 ? Stall::halfway : Stall::none;
}

/// The first iterations are left out of the comparison, because a poor start can be very high up.
bool Stopping::is_crawling() {
  const std::int64_t count = search_.iterations;
  if (count < 128 || (count & (count - 1)) != 0) return false;
  if (count == 128) search_.early_objective = search_.best;
  const double lately = std::exchange(search_.halfway_objective, search_.best) - search_.best;
  // Gains that shrink faster than any modest power of the count lead to a minimum soon enough.
  const bool is_sublinear = lately > 1e-4 * std::exchange(search_.halfway_gain, lately);
  return count >= 1024 && !wants_the_limit() && is_sublinear &&
         lately < 1e-10 * (search_.early_objective - search_.best) && lately > noise();
}

bool Stopping::is_underflowing() const { return search_.gradient_norm < 1e-150; }

bool Stopping::is_ever_steeper() const {
  return search_.iterations >= 256 && !gradient_has_fallen(1e30, true);
}

bool Stopping::has_run_off(double growth, Cause cause) const {
  const bool has_overflowed =
      gain() > (cause == Cause::failed_evaluations ? 1e15 : 1e30) * search_.first_change;
  return has_overflowed || (growth > 1e6 && gain() > 1e6 * search_.first_change);
}

double Stopping::noise() const {
  const double share = std::max(is_float() ? 4 * precision_ : 1e-13, 2 * options_.noise);
  return std::max(share * std::abs(search_.best), search_.noise);
}

/// Solvers and short types leave noise in proportion to the objective. Terms that cancel leave it
/// in proportion to their own size, for which the gain so far stands in.
void Stopping::learn_noise(const LineSearch::Trial& trial) {
  const double mismatch = trial.value - trial.estimated;
  const double share = is_float() ? 1e-4 : 1e-6;
  const double cancelling =
      trial.reach <= 100 * std::sqrt(precision_) ? 10 * precision_ * gain() : 0;
  const bool is_plausible =
      mismatch <= share * std::min(std::abs(search_.best), gain()) + cancelling;
  if (is_plausible && trial.estimated < 0 && (trial.reach <= std::sqrt(share) || trial.value == 0))
    search_.noise = std::max(search_.noise, 2 * mismatch);
}

/// Along a short step the slope changes one way, so the change of the value lies between those that
/// the slopes at the two ends predict.
void Stopping::check_consistency(const LineSearch::Trial& trial) {
  const double by_new_slope = 2 * trial.estimated - trial.predicted;
  const double least = std::min(trial.predicted, by_new_slope);
  const double most = std::max(trial.predicted, by_new_slope);
  const double size = std::max(std::abs(least), std::abs(most));
  const double resolution =
      std::max(5 * noise(), 1e-6 * std::abs(search_.best)) + 10 * precision_ * gain();
  const bool can_tell =
      search_.line.step * search_.line.reach <= 1e-2 && std::abs(trial.value) > resolution;
  if (!can_tell || !std::isfinite(size + trial.value)) return;
  const bool is_inconsistent = trial.value < least - size || trial.value > most + size;
  search_.inconsistent_trials = 2 * search_.inconsistent_trials + (is_inconsistent ? 1 : 0);
}

bool Stopping::distrusts_gradient() const {
  return std::bitset<8>(search_.inconsistent_trials).count() >= 3;
}

LineSearch::Rules Stopping::rules(bool is_last_resort) const {
  const double variation = std::max(gain(), search_.first_change);
  return {options_.sufficient_decrease,
          options_.curvature_condition,
          is_last_evaluation() ? 1 : options_.max_line_search,
          noise(),
          std::max(0.0, std::min(search_.first, search_.lowest + noise()) - search_.best),
          std::max(10 * noise(), 1e-6 * std::abs(search_.best)) + 50 * precision_ * variation,
          precision_,
          is_last_resort};
}

}  // namespace talweg::detail
