#include "solvers/convergence/judge.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {

void Judge::begin(double objective, double variation) {
  highest_seen_ = nearby_objective_ = first_objective_ = at_.objective = objective;
  first_variation_ = variation;
  first_gradient_ = 0;
  arrivals_ = straight_ = refutations_ = 0;
  forget_records();
}

void Judge::forget_records() {
  lowest_seen_ = lowest_ = least_gradient_ = least_violation_ = none_yet;
  stalled_ = 0;
}

void Judge::arrive(const Standing& at) {
  // With constraints the objective may rise on the way to a solution, so only the size counts.
  const bool has_whole_step = at.relative_step > 0 && !at.was_cut_short;
  last_gain_ = has_whole_step ? std::abs(at_.objective - at.objective) : none_yet;
  nearby_travel_ += at.relative_step;
  if (nearby_travel_ > 1) {
    nearby_objective_ = at_.objective;
    nearby_travel_ = 0;
  }
  const bool has_grown = at.relative_step > 1.5 * at_.relative_step;
  short_steps_ = at.relative_step > step_tolerance() ? 0 : short_steps_ + (has_grown ? 0 : 1);
  at_ = at;
  ++arrivals_;
  lowest_seen_ = std::min(lowest_seen_, at.objective);
  highest_seen_ = std::max(highest_seen_, at.objective);
  if (first_gradient_ == 0 && std::isfinite(at.gradient_norm)) first_gradient_ = at.gradient_norm;

  bool has_progressed = false;
  const auto set_record = [&](double& record, double value, bool beats_it) {
    if (beats_it) record = value;
    has_progressed = has_progressed || beats_it;
    return beats_it;
  };
  travel_ += at.relative_step;
  const bool is_lower = at.objective < lowest_ - noise(0) && travel_ >= threshold::least_travel;
  if (set_record(lowest_, at.objective, is_lower)) travel_ = 0;
  set_record(least_gradient_, at.gradient_norm,
             at.gradient_norm < threshold::record_share * least_gradient_);
  const bool is_nearer =
      !at.is_feasible && at.log_violation < least_violation_ - threshold::balanced_share;
  if (set_record(least_violation_, at.log_violation, is_nearer)) lowest_ = at.objective;
  stalled_ = has_progressed ? 0 : stalled_ + 1;
  if (has_progressed) refutations_ = 0;
}

Ending Judge::tolerance_met(double misfit) const {
  if (!at_.is_feasible) return Ending::none;
  if (misfit <= options_->target_misfit) return Ending::target_misfit;
  if (at_.projected_gradient == 0 || at_.projected_gradient <= gradient_tolerance_)
    return Ending::gradient_tolerance;
  if (at_.gradient_norm < options_->gradient_share * first_gradient_) return Ending::gradient_share;
  const double share = options_->objective_share;
  const bool is_small =
      share > 0 && first_objective_ > 0 && at_.objective <= share * first_objective_;
  return is_small ? Ending::objective_share : Ending::none;
}

bool Judge::is_callers_definition(Ending ending) const {
  return ending == Ending::gradient_share || ending == Ending::objective_share ||
         ending == Ending::target_misfit ||
         (ending == Ending::gradient_tolerance && gradient_tolerance_ > 0);
}

/// Differences that are wrong may only have met noise.
Verdict Judge::evident_stop(const Diagnosis& diagnosis, Cause suspected,
                            bool takes_differences) const {
  if (diagnosis.has_jumped()) return {Ending::objective_changed};
  const bool is_wrong = suspected == Cause::wrong_gradient && !takes_differences &&
                        diagnosis.cause() == suspected && diagnosis.is_conclusive() &&
                        diagnosis.relative_step() > probe_step();
  return is_wrong || suspected == Cause::failed_evaluations ? Verdict::stop(suspected) : Verdict{};
}

double Judge::step_tolerance() const {
  if (!is_automatic(options_->step_tolerance)) return options_->step_tolerance;
  return options_->wants_the_limit() ? 0 : threshold::default_tolerance(precision_);
}

double Judge::negligible_gain(Ending claim) const {
  const double size = std::abs(at_.objective);
  if (claim == Ending::objective_tolerance)
    return options_->objective_tolerance * std::min(size, gain_so_far());
  const double tolerance = std::max(step_tolerance(), threshold::default_tolerance(precision_));
  return tolerance * std::sqrt(tolerance) * size;
}

/// A step can be short because the model knows only the steep sides of a valley, or because an
/// entry has a large offset. Its gain then stays above what the objective can resolve. Only an
/// objective that is going to 0 has a large share left to gain at every step.
bool Judge::is_negligible(const Evidence& step, Ending claim) const {
  const double gain = step.predicted_decrease;
  if (gain <= std::max(noise(0), negligible_gain(claim))) return true;
  const double tolerance = std::max(step_tolerance(), threshold::default_tolerance(precision_));
  const bool is_vanishing = gain >= std::sqrt(tolerance) * std::abs(at_.objective) &&
                            gain <= tolerance * tolerance * gain_so_far();
  return is_vanishing && step.relative_step <= tolerance;
}

bool Judge::has_vanished(double further_away) const {
  const double tolerance = step_tolerance();
  const double most = std::pow(std::min(tolerance, threshold::default_tolerance(0)), 2.5);
  return tolerance > 0 && std::abs(at_.objective) < most * std::min(further_away, gain_so_far());
}

Ending Judge::claim(const Evidence& evidence) const {
  if (!at_.is_feasible) return Ending::none;
  // Going on shows nothing more once the steps are lost in rounding.
  const bool is_conclusive = stalled_ == 0 || is_idle(evidence.relative_step);
  const int wanted = is_conclusive ? threshold::settling_steps : threshold::patience / 2;
  const bool has_settled = !evidence.is_learned || short_steps_ >= wanted;
  if (has_settled && evidence.relative_step <= step_tolerance() &&
      is_negligible(evidence, Ending::step_tolerance))
    return Ending::step_tolerance;
  const double step = evidence.relative_step;
  const bool is_slow = 3 * step >= at_.relative_step && step * step <= threshold::least_size;
  if (is_slow && has_vanished(nearby_objective_)) return Ending::step_tolerance;
  const bool is_small =
      options_->objective_tolerance > 0 && std::max(last_gain_, evidence.predicted_decrease) <=
                                               negligible_gain(Ending::objective_tolerance);
  return is_small ? Ending::objective_tolerance : Ending::none;
}

/// The slower a run, the longer the gaps between its records.
std::int64_t Judge::patience() const {
  return std::max<std::int64_t>(threshold::patience, (arrivals_ - stalled_) / 10);
}

bool Judge::allows_another_try() {
  stalled_ = 0;
  return ++refutations_ <= threshold::most_refutations;
}

bool Judge::has_diverged(double growth, bool is_straight) {
  straight_ = is_straight ? straight_ + 1 : 0;
  const double gain = first_objective_ - at_.objective;
  return gain > 0 &&
         (growth > threshold::diverged || straight_ >= threshold::most_straight_iterations ||
          (first_variation_ > 0 && gain > threshold::diverged * first_variation_));
}

/// A simulation that fails after such gains has overflowed.
bool Judge::has_run_off(double growth, Cause cause) const {
  const double gain = first_objective_ - at_.objective;
  const bool has_overflowed = cause == Cause::failed_evaluations &&
                              gain > std::sqrt(threshold::diverged) * first_variation_;
  return first_variation_ > 0 &&
         (has_overflowed || (growth > threshold::far && gain > threshold::far * first_variation_));
}

double Judge::least_jump() const {
  return threshold::clearly * noise(0) + probe_step() * std::abs(at_.objective) +
         threshold::rounding_share(precision_) * gain_so_far();
}

void Judge::declare(StateRecord& record) {
  noise.declare(record);
  record.add("standing_objective", at_.objective);
  record.add("gradient_norm", at_.gradient_norm);
  record.add("projected_gradient", at_.projected_gradient);
  record.add("relative_step", at_.relative_step);
  record.add("was_cut_short", at_.was_cut_short, 1);
  record.add("is_feasible", at_.is_feasible, 1);
  record.add("log_violation", at_.log_violation);
  record.add("lowest_objective", lowest_seen_);
  record.add("highest_objective", highest_seen_);
  record.add("last_gain", last_gain_);
  record.add("first_objective", first_objective_);
  record.add("first_gradient", first_gradient_);
  record.add("first_variation", first_variation_);
  record.add("record_objective", lowest_);
  record.add("record_gradient", least_gradient_);
  record.add("record_violation", least_violation_);
  record.add("nearby_objective", nearby_objective_);
  record.add("nearby_travel", nearby_travel_);
  record.add("travel", travel_);
  record.add("arrivals", arrivals_);
  record.add("stalled_iterations", stalled_);
  record.add("straight_iterations", straight_);
  record.add("short_steps_in_a_row", short_steps_);
  record.add("refutations", refutations_);
}

}  // namespace talweg::detail
