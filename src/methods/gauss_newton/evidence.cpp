#include "methods/gauss_newton/evidence.hpp"

#include <cmath>
#include <numeric>

namespace talweg::detail {

void FitEvidence::arrive(double objective, double relative_step, bool is_new_problem) {
  Standing at{objective, 0, 0, relative_step,
              state_.diagnosis.cause() == Cause::failed_evaluations};
  state_.largest.resize(fit_.size());
  state_.largest_norms.resize(fit_.size());
  double variation = 0;
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    state_.largest[i] = std::max(state_.largest[i], std::abs(state_.accepted[i]));
    state_.largest_norms[i] = std::max(state_.largest_norms[i], fit_.model.norms[i]);
    const double slope = fit_.room(i) > 0 ? std::abs(fit_.model.gradient[i]) : 0;
    at.projected_gradient = std::max(at.projected_gradient, slope);
    at.gradient_norm = std::hypot(at.gradient_norm, slope);
    variation += slope * fit_.size_of_entry(i);
  }
  if (is_new_problem) {
    state_.start = state_.accepted;
    state_.judge.begin(objective, variation);
  }
  fit_.expect_noise(objective, fit_.size_of_terms(), fit_.model.weighted_rows);
  state_.judge.arrive(at);
  state_.diagnosis = {};
}

/// An entry that is a rounding error away from its bound counts as held too.
bool FitEvidence::is_free(std::int64_t i) const {
  const double room = fit_.room(i);
  return fit_.model.norms[i] > 0 && (room > std::sqrt(fit_.precision()) * fit_.size_of_entry(i) ||
                                     room * std::abs(fit_.model.gradient[i]) > fit_.noise());
}

bool FitEvidence::is_idle(std::int64_t i) const {
  return fit_.model.norms[i] == 0 && fit_.room(i) > 0;
}

/// The damping is just large enough that a direction which the data do not determine shows no gain.
std::optional<FitEvidence::Undamped> FitEvidence::undamped() {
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
  if (!(gain > -fit_.noise())) return Undamped{{}, damping};
  const Evidence evidence{fit_.relative_step(step_), std::max(gain, least_gain)};
  const bool promises_gain = !state_.judge.is_negligible(evidence, Ending::rounding) &&
                             evidence.relative_step > threshold::least_size;
  state_.promising_step.assign(step_.begin(), promises_gain ? step_.end() : step_.begin());
  return Undamped{evidence, damping};
}

/// Far out along a valley, the columns have become parallel, so that the residuals hardly feel the
/// way that the entries have come.
bool FitEvidence::has_run_off() {
  bool is_far = false;
  double terms = 0;
  zeros_.resize(fit_.size());
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    const double size = std::max(std::abs(state_.start[i]), fit_.unknowns[i].scale);
    is_far = is_far || (size > 0 && std::abs(state_.accepted[i]) * threshold::least_travel > size);
    zeros_[i] = state_.accepted[i] - state_.start[i];
    terms = std::hypot(terms, fit_.model.norms[i] * zeros_[i]);
  }
  return is_far && fit_.model.can_solve() &&
         std::sqrt(fit_.system.curvature(zeros_)) < threshold::least_travel * terms;
}

/// An entry may be idle if the model has never used it, or if a bound has switched its term off.
/// Otherwise it may have run off onto a plateau, or differences may have missed its effect.
Check::Subject FitEvidence::subject() {
  bool may_be_idle = true;
  bool has_effect = false;
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    const bool could_have_effect = state_.largest_norms[i] > 0 ||
                                   (fit_.options->takes_differences() && state_.accepted[i] != 0);
    const bool is_switched_off = i < length(state_.switched_off) && state_.switched_off[i] > 0;
    may_be_idle = may_be_idle && !(is_idle(i) && could_have_effect && !is_switched_off);
    has_effect = has_effect || fit_.model.norms[i] > 0;
  }
  objective_[0] = state_.objective();
  return {state_.judge,
          *this,
          objective_,
          weight_,
          fit_.options->takes_differences() ? Check::Slopes::approximate : Check::Slopes::modelled,
          may_be_idle && has_effect,
          may_be_idle};
}

Sample FitEvidence::sample(const HostVector& point, double objective) {
  zeros_.resize(fit_.size());
  for (std::int64_t i = 0; i < fit_.size(); ++i) zeros_[i] = point[i] - state_.accepted[i];
  const double slope =
      std::inner_product(zeros_.begin(), zeros_.end(), fit_.model.gradient.begin(), 0.0);
  return {fit_.relative_step(zeros_),
          std::isfinite(objective) ? objective - state_.objective() : StepReport::unknown, slope,
          slope + (fit_.model.can_solve() ? fit_.system.curvature(zeros_) : 0)};
}

/// An entry with a large offset moves only as far as it takes to change the residuals altogether.
double FitEvidence::probe_size(std::int64_t i) const {
  const double own = fit_.size_of_entry(i);
  const double by_effect = std::sqrt(2 * state_.judge.first_objective()) / fit_.model.norms[i];
  const double size = own > 0 ? std::min(own, by_effect) : std::isfinite(by_effect) ? by_effect : 1;
  return std::min(size, fit_.unknowns[i].max_step / threshold::longest_probe);
}

double FitEvidence::move_of(std::int64_t i, Entries which) const {
  const double x = state_.accepted[i];
  const double up = fit_.unknowns[i].upper - x;
  const double down = x - fit_.unknowns[i].lower;
  const double slope = fit_.model.gradient[i];
  const double size = probe_size(i);
  const bool takes_roomier = slope == 0 || (which == Entries::all && fit_.room(i) < size);
  const double heading = takes_roomier ? (up >= down ? 1 : -1) : -sign(slope);
  const double room = heading > 0 ? up : down;
  if (which == Entries::all) return heading * std::min(size, room / threshold::longest_probe);
  return room > 0 && (which == Entries::unbalanced || is_idle(i)) ? heading * size : 0;
}

ProbeLine::Aim FitEvidence::aim(Entries which) {
  if (which == Entries::idle) which = Entries::unsettled;
  HostVector& line = state_.probe_line;
  const auto is_moved_and_effective = [&](std::int64_t i) { return line[i] != 0 && !is_idle(i); };
  bool follows_gradient = false;
  for (std::int64_t i = 0; i < length(line); ++i)
    follows_gradient = follows_gradient || is_moved_and_effective(i);
  line.resize(fit_.size());
  const bool has_more =
      which != Entries::unsettled || (follows_gradient && !state_.has_probed_idle);
  state_.has_probed_idle = which == Entries::unsettled;
  for (std::int64_t i = 0; i < fit_.size(); ++i) line[i] = has_more ? move_of(i, which) : 0;
  const bool is_empty = std::all_of(line.begin(), line.end(), [](double d) { return d == 0; });
  if (is_empty && which == Entries::unsettled && !state_.promising_step.empty()) {
    const double length = fit_.relative_step(state_.promising_step);
    for (std::int64_t i = 0; i < fit_.size(); ++i) line[i] = state_.promising_step[i] / length;
    state_.promising_step.clear();
  }

  Aim found;
  double longest = 0;
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    if (line[i] == 0) continue;
    found.has_entries = true;
    found.slope += fit_.model.gradient[i] * line[i];
    longest = std::max(longest, std::abs(state_.accepted[i]) / probe_size(i));
  }
  found.rounding_step = threshold::idle_step * fit_.precision() * longest;
  return found;
}

void FitEvidence::place(double distance) {
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    const Unknowns::Entry& entry = fit_.unknowns[i];
    const auto [from, to] = entry.range_around(state_.accepted[i]);
    state_.asked[i] = entry.nearest(state_.accepted[i] + distance * state_.probe_line[i], from, to);
  }
}

}  // namespace talweg::detail
