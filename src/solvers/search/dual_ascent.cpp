#include "solvers/search/dual_ascent.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace talweg::detail {
namespace {

/// A subproblem usually takes 3 to 10 evaluations. Only one that is nearly linear takes many.
constexpr int most_evaluations = 200;

/// A point of a line search.
struct LinePoint {
  double step, value, slope, curvature;
};

/// Where to look next between a point that still rises and one that falls.
double next_step(const LinePoint& low, const LinePoint& high, double noise, int trial) {
  const double width = high.step - low.step;
  const auto is_inside = [&](double step) { return step > low.step && step < high.step; };
  const LinePoint& flatter = low.slope < -high.slope ? low : high;
  const double by_tangent = flatter.step + flatter.slope / flatter.curvature;
  if (trial % 3 != 2 && is_inside(by_tangent) && std::abs(by_tangent - flatter.step) < width / 2)
    return by_tangent;
  // The tangents meet at a sharp bend, if there is only one.
  const double spread = low.slope - high.slope;
  const double by_tangents = low.step + (high.value - low.value - high.slope * width) / spread;
  if (spread * width > 10 * noise && is_inside(by_tangents)) return by_tangents;
  return low.step + width * std::clamp(low.slope / spread, 0.1, 0.9);
}

}  // namespace

DualAscent::DualAscent(int capacity) : box_(capacity) {
  const auto size = static_cast<std::size_t>(capacity);
  for (std::vector<double>* vector : {&point, &lower, &upper, &model_.gradient, &model_.tolerance,
                                      &origin_, &step_, &outer_origin_, &outer_step_, &right_side_})
    vector->resize(size);
  for (std::vector<double>* matrix : {&model_.matrix, &reduced_}) matrix->resize(size * size);
}

void DualAscent::solve(DualFunction& function, Counts counts, double scale) {
  function_ = &function;
  counts_ = counts;
  model_.size = counts.total();
  evaluations_ = 0;
  radius_ = scale;
  for (int i = 0; i < counts.multipliers; ++i) {
    point[i] = std::clamp(point[i], lower[i], upper[i]);
    radius_ = std::max(radius_, std::abs(point[i]));
  }
  radius_ *= 10;
  evaluate_at(0, point, point);
  if (counts.convex == 0) return maximize(true);
  is_first_descent_ = true;
  for (int round = 0; round < 20 && evaluations_ < most_evaluations / 2 && descend(); ++round)
    is_first_descent_ = false;
}

void DualAscent::move_to(double step, const std::vector<double>& from,
                         const std::vector<double>& along) {
  for (int i = 0; i < model_.size; ++i) {
    const double moved = from[i] + step * along[i];
    point[i] = i < counts_.multipliers ? std::clamp(moved, lower[i], upper[i]) : moved;
  }
}

void DualAscent::evaluate_at(double step, const std::vector<double>& from,
                             const std::vector<double>& along) {
  move_to(step, from, along);
  function_->evaluate(point, model_);
  ++evaluations_;
}

/// Takes a Newton step in all variables, and then maximizes over those that are not convex. Returns
/// false once another such round would gain little.
bool DualAscent::descend() {
  find_step(model_.size);
  const double slope = slope_along(step_);
  const double before = model_.value;
  if (!std::isfinite(slope)) {
    maximize(false);
    return false;
  }
  if (!is_first_descent_ && -slope <= 1e-6 * model_.worth + 1e-6 * model_.noise) return false;
  outer_origin_ = point;
  outer_step_ = step_;
  for (double step = 1;; step /= 4) {
    evaluate_at(step, outer_origin_, outer_step_);
    maximize(false);
    if (is_first_descent_ || model_.value <= before + 1e-2 * step * slope + model_.noise)
      return true;
    if (step < 1e-2) return false;
  }
}

/// The largest entry of the projected gradient, over its tolerance.
double DualAscent::residual() const {
  double most = 0;
  for (int i = 0; i < counts_.multipliers + counts_.concave; ++i) {
    const double own = model_.gradient[i];
    const bool is_held = i < counts_.multipliers && point[i] == (own > 0 ? upper[i] : lower[i]);
    if (!is_held && own != 0) most = std::max(most, std::abs(own) / model_.tolerance[i]);
  }
  return most;
}

double DualAscent::slope_along(const std::vector<double>& direction) const {
  double slope = 0;
  for (int i = 0; i < model_.size; ++i) slope += model_.gradient[i] * direction[i];
  return slope;
}

bool DualAscent::is_step_short() const {
  double move = 0;
  double size = 0;
  for (int i = 0; i < counts_.multipliers; ++i) {
    move += std::abs(step_[i]);
    size += std::abs(point[i]);
  }
  return move <= 1e-3 * size;
}

void DualAscent::maximize(bool must_step) {
  double least_residual = std::numeric_limits<double>::infinity();
  for (int idle = 0; evaluations_ < most_evaluations; must_step = false) {
    const double now = residual();
    if (now == 0 || (now <= 1 && !must_step)) return;
    find_step(counts_.multipliers + counts_.concave);
    const double slope = slope_along(step_);
    // Where values show nothing, only a falling residual is a sign of progress.
    idle = slope > model_.noise || now < least_residual / 2 ? 0 : idle + 1;
    least_residual = std::min(least_residual, now);
    if (!(slope > 0) || idle == 3) return;
    if (now <= trusted_residual && is_step_short()) return move_to(1, point, step_);
    double length = 0;
    for (int i = 0; i < counts_.multipliers; ++i) length = std::max(length, std::abs(step_[i]));
    const double step = search_line(slope);
    radius_ =
        step == 1 ? std::max(radius_, 30 * length) : std::max(radius_ / 10, 4 * step * length);
  }
}

/// Leaves the point and the model at a good step along `step_`, and returns that step.
double DualAscent::search_line(double slope) {
  const auto here = [&](double step) {
    double curvature = 0;
    for (int i = 0; i < model_.size; ++i) {
      for (int j = 0; j < model_.size; ++j)
        curvature += step_[i] * model_.curvature(i, j) * step_[j];
    }
    return LinePoint{step, model_.value, slope_along(step_), curvature};
  };
  const LinePoint start = here(0);
  const double start_noise = model_.noise;
  origin_ = point;
  LinePoint low = start;
  LinePoint high = start;
  for (int trial = 0;; ++trial) {
    const double noise = std::max(start_noise, model_.noise);
    const double step = trial == 0 ? 1 : next_step(low, high, noise, trial);
    evaluate_at(step, origin_, step_);
    const LinePoint found = here(step);
    const double gain = found.value - start.value;
    const bool is_flat = std::abs(found.slope) <= 0.3 * slope && gain >= -noise;
    const bool is_enough = trial == 0 && (found.slope >= 0 || gain > 0.3 * slope + noise);
    if (is_flat || is_enough || residual() <= 1 || trial == (slope > noise ? 30 : 3) ||
        evaluations_ >= most_evaluations)
      return step;
    (found.slope > 0 ? low : high) = found;
  }
}

/// Sets `step_` to the stationary point of the model in the first `count` variables. Those without
/// bounds are eliminated in their order, which leaves a concave problem in the multipliers.
void DualAscent::find_step(int count) {
  const int bounded = counts_.multipliers;
  std::copy_n(model_.matrix.begin(), model_.size * model_.size, reduced_.begin());
  right_side_ = model_.gradient;
  std::fill(step_.begin(), step_.end(), 0.0);
  const auto for_those_left = [&](int pivot, const auto& work) {
    for (int i = 0; i < bounded; ++i) work(i);
    for (int i = pivot + 1; i < count; ++i) work(i);
  };
  for (int k = bounded; k < count; ++k) {
    if (k >= bounded + counts_.concave) reduced(k, k) = std::min(reduced(k, k), -1e-14);
    for_those_left(k, [&](int i) {
      const double ratio = reduced(i, k) / reduced(k, k);
      right_side_[i] -= ratio * right_side_[k];
      for_those_left(k, [&](int j) { reduced(i, j) -= ratio * reduced(k, j); });
    });
  }
  solve_within_box();
  for (int k = count - 1; k >= bounded; --k) {
    double rest = right_side_[k];
    for_those_left(k, [&](int j) { rest -= reduced(k, j) * step_[j]; });
    step_[k] = rest / reduced(k, k);
  }
}

/// Maximizes the reduced model within the bounds and the trust region. Where constraints depend on
/// each other or move no entry, the diagonal is raised just enough to give a long step.
void DualAscent::solve_within_box() {
  for (int i = 0; i < counts_.multipliers; ++i) {
    box_.gradient[i] = right_side_[i];
    box_.lower[i] = std::max(lower[i] - point[i], -radius_);
    box_.upper[i] = std::min(upper[i] - point[i], radius_);
    box_.tolerance[i] = model_.tolerance[i] / 10;
    box_.diagonal[i] = 1e-13 * std::abs(reduced(i, i)) + 1e-290 +
                       (model_.tolerance[i] + 1e-6 * std::abs(right_side_[i])) / radius_;
  }
  box_.solve(reduced_.data(), model_.size, counts_.multipliers, step_);
}

}  // namespace talweg::detail
