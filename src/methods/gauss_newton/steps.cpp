#include "methods/gauss_newton/steps.hpp"

#include <cmath>
#include <numeric>

namespace talweg::detail {

/// D has the norms of the columns, so that no entry's unit matters (Moré 1978). A norm understates
/// the curvature where the residuals are large, or where an entry is losing its effect. So D at
/// most halves in an iteration, and stays or grows for an entry that has overshot. And moving an
/// entry by its own size costs about as much as the residuals do, unless that size is far too small
/// to matter.
void DampedSteps::update_metric(const HostVector* gradient_before) {
  const Linearization& model = fit_.model;
  double common = 0;
  for (std::int64_t i = 0; i < fit_.size(); ++i)
    common = std::max(common, model.norms[i] * fit_.unknowns[i].scale);
  state_.metric.resize(fit_.size());
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    double& metric = state_.metric[i];
    if (const double scale = fit_.unknowns[i].scale; scale > 0) {
      metric = std::max(common / scale, metric / 2);
      continue;
    }
    const double by_size = state_.largest[i] > 0 ? model.norms.back() / state_.largest[i] : 0;
    const bool has_overshot =
        gradient_before != nullptr && ((*gradient_before)[i] < 0) != (model.gradient[i] < 0);
    const double kept = !has_overshot ? 0.5 : state_.was_easy ? 1 : 1.5;
    metric =
        std::max({model.norms[i], std::min(by_size, 1e3 * state_.largest_norms[i]), kept * metric});
  }
}

double DampedSteps::factor(const HostVector& scales, double damping, double least_share) {
  const double share = fit_.system.factor(scales, damping);
  if (share >= least_share ||
      fit_.options->factorization != GaussNewtonOptions::Factorization::as_needed)
    return share;
  state_.needs_qr = true;
  if (fit_.model.form != Form::rows) return share;
  fit_.model.by_qr = true;
  fit_.system.forget();
  return fit_.system.factor(scales, damping);
}

void DampedSteps::limit_to_box() {
  lower_.resize(fit_.size());
  upper_.resize(fit_.size());
  for (std::int64_t i = 0; i < fit_.size(); ++i)
    std::tie(lower_[i], upper_[i]) = fit_.unknowns[i].range_around(state_.accepted[i]);
}

void DampedSteps::free_entries() {
  state_.scales.resize(fit_.size());
  for (std::int64_t i = 0; i < fit_.size(); ++i)
    state_.scales[i] = fit_.room(i) > 0 && fit_.model.norms[i] > 0 ? 1 / state_.metric[i] : 0;
  move_.assign(fit_.size(), 0);
}

void DampedSteps::measure_step() {
  const double squares = fit_.system.curvature(step_);
  const HostVector& gradient = fit_.model.gradient;
  state_.predicted = -std::inner_product(step_.begin(), step_.end(), gradient.begin(), squares / 2);
  double length = 0;
  for (std::int64_t i = 0; i < fit_.size(); ++i) length += std::pow(state_.metric[i] * step_[i], 2);
  state_.length = std::sqrt(length);
  state_.curvature = length > 0 ? squares / length : 0;
}

/// Along one direction of curvature q, a step's length is in proportion to 1/(q + λ).
double DampedSteps::damping_to_divide_step(double divisor) const {
  return divisor * (state_.curvature + state_.damping) - state_.curvature;
}

/// The damping makes the first step short as a whole, and the box then holds each entry to its
/// share. An entry that is 0, without a scale or two bounds, has no size to go by.
void DampedSteps::limit_first_step() {
  HostVector limits(fit_.size());
  double radius = 0;
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    const Unknowns::Entry& entry = fit_.unknowns[i];
    const double x = state_.accepted[i];
    const double size = entry.scale > 0 ? entry.scale
                        : x != 0        ? std::min(std::abs(x), entry.upper - entry.lower)
                                        : entry.upper - entry.lower;
    limits[i] = fit_.options->first_step * size;
    if (std::isinf(size)) continue;
    radius = std::hypot(radius, state_.metric[i] * limits[i]);
    std::tie(lower_[i], upper_[i]) = entry.range_around(x, limits[i]);
  }
  constexpr double least_damping = 1e-6;
  constexpr double most_damping = 1e6;
  state_.damping = least_damping;
  free_entries();
  for (int round = 0; round < 6 && radius > 0 && state_.damping < most_damping; ++round) {
    factor(state_.scales, state_.damping, 0);
    fit_.system.solve(move_, step_);
    measure_step();
    double length = 0;
    for (std::int64_t i = 0; i < fit_.size(); ++i)
      length = std::hypot(length, std::isinf(limits[i]) ? 0 : state_.metric[i] * step_[i]);
    if (!(length > 1.1 * radius)) break;
    state_.damping = std::min(damping_to_divide_step(length / radius), most_damping);
  }
}

/// An entry that would leave the box is held at its edge, and the others are solved for again.
bool DampedSteps::solve_in_box() {
  constexpr int most_solves = 4;
  free_entries();
  state_.asked = state_.accepted;
  for (int solves = 1, leaving = 1; leaving > 0; ++solves) {
    if (factor(state_.scales, state_.damping, 1e-12) == 0) return false;
    fit_.system.solve(move_, step_);
    leaving = 0;
    for (std::int64_t i = 0; i < fit_.size(); ++i) {
      if (state_.scales[i] == 0) continue;
      const double x = state_.accepted[i] + step_[i];
      if (!std::isfinite(x)) return false;
      state_.asked[i] = fit_.unknowns[i].nearest(x, lower_[i], upper_[i]);
      if (solves == most_solves || (x >= lower_[i] && x <= upper_[i])) continue;
      move_[i] = state_.asked[i] - state_.accepted[i];
      state_.scales[i] = 0;
      ++leaving;
    }
  }
  for (std::int64_t i = 0; i < fit_.size(); ++i) step_[i] = state_.asked[i] - state_.accepted[i];
  measure_step();
  return state_.predicted > 0 || state_.length == 0;
}

/// With more damping, a step keeps going downhill however the box or rounding cut it.
void DampedSteps::plan() {
  limit_to_box();
  if (state_.damping == 0) limit_first_step();
  state_.corrections = 0;
  state_.candidate_objective = Range::unbounded;
  for (int round = 0; round < 30; ++round) {
    if (solve_in_box()) return;
    state_.damping = std::max(30 * state_.damping, 1e-15);
  }
  state_.asked = state_.accepted;
  step_.assign(fit_.size(), 0);
  state_.predicted = state_.length = 0;
}

/// If the box has cut the rejected step, it may take more damping than that to give another point.
void DampedSteps::shorten() {
  const double rejected = state_.length;
  double divisor =
      std::ldexp(1.0, static_cast<int>(std::clamp<std::int64_t>(state_.rejections, 1, 10)));
  do {
    state_.damping = damping_to_divide_step(divisor);
    plan();
    divisor *= 2;
  } while (state_.length > 0.75 * rejected);
}

/// Let δ be the step so far, and r′ the residuals at its end. Solving again with r′ − Jδ in place
/// of r adds half of the geodesic acceleration (Transtrum and Sethna 2012, arXiv:1201.5885). So the
/// trial itself serves as their finite difference, and a good step needs none.
bool DampedSteps::correct(const TrialRows& trial) {
  move_.resize(fit_.size());
  for (std::int64_t i = 0; i < fit_.size(); ++i)
    move_[i] = state_.scales[i] == 0 ? 0 : state_.accepted[i] - state_.asked[i];
  if (factor(state_.scales, state_.damping, 0) == 0) return false;
  fit_.system.solve(move_, step_, &trial);
  double bend = 0;
  for (std::int64_t i = 0; i < fit_.size(); ++i)
    bend += std::pow(state_.metric[i] * (step_[i] + move_[i]), 2);
  if (!(std::sqrt(bend) <= state_.length / 2)) return false;
  limit_to_box();
  for (std::int64_t i = 0; i < fit_.size(); ++i) {
    const Unknowns::Entry& entry = fit_.unknowns[i];
    const auto [from, to] = entry.range_around(state_.asked[i]);
    step_[i] = state_.scales[i] == 0
                   ? state_.asked[i]
                   : entry.nearest(state_.accepted[i] + step_[i], std::max(lower_[i], from),
                                   std::min(upper_[i], to));
  }
  if (step_ == state_.asked || step_ == state_.accepted) return false;
  state_.asked = step_;
  ++state_.corrections;
  return true;
}

/// Nielsen's rule (1999) gives the change of the length. While steps succeed at once, λ may fall
/// faster than his third, since it has many orders of magnitude to go on an ill-conditioned fit.
void DampedSteps::adapt(double ratio) {
  const bool is_easy = state_.corrections == 0 && state_.rejections == 0;
  const bool stays_easy = std::exchange(state_.was_easy, is_easy) && is_easy;
  const double most_growth = stays_easy && std::abs(ratio - 1) < 1e-3 ? 30 : 3;
  const double divisor = std::max(1 / most_growth, 1 - std::pow(2 * ratio - 1, 3));
  if (divisor >= 1) {
    state_.damping *= divisor;
  } else if (state_.damping > 1e-4 * state_.curvature) {  // less would change nothing
    const double least = fit_.model.by_qr && fit_.model.form == Form::parameters ? 1e-24 : 1e-15;
    state_.damping =
        std::max({damping_to_divide_step(divisor), state_.damping / (stays_easy ? 30 : 3), least});
  }
}

}  // namespace talweg::detail
