#include "solvers/search/line_search.hpp"

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace talweg::detail {
namespace {

using Point = LineSearch::Point;

/// Once a lower point is known, the search spends at most this many more evaluations on meeting the
/// curvature condition.
constexpr std::int64_t most_refinements = 3;

/// The step that minimises the cubic through two points' values and slopes, or NaN if the cubic has
/// no minimum.
double cubic_minimum(const Point& a, const Point& b) {
  const double theta = a.slope + b.slope - 3 * (a.value - b.value) / (a.step - b.step);
  const double scale = std::max({std::abs(theta), std::abs(a.slope), std::abs(b.slope)});
  const double gamma =
      std::copysign(scale, b.step - a.step) *
      std::sqrt(theta / scale * (theta / scale) - a.slope / scale * (b.slope / scale));
  return b.step - (b.step - a.step) * (b.slope + gamma - theta) / (b.slope - a.slope + 2 * gamma);
}

/// Where to put the next trial, as a fraction of the way from `low` to `high`.
double share_of_bracket(const Point& low, const Point& high, std::int64_t trials) {
  if (std::isnan(high.value)) return low.step > 0 ? 0.5 : trials < 3 ? 0.2 : 0.02;
  const double width = high.step - low.step;
  // On a parabola the two slopes give the minimum exactly, however close to the origin it lies.
  const bool is_parabola = std::abs(high.mismatch) <= 1e-3 * std::abs(high.value);
  if (low.step == 0 && is_parabola && high.slope > -1e3 * low.slope)
    return low.slope / (low.slope - high.slope);
  // Where the value has risen very steeply, a power of the step fits much better than a cubic.
  const double power = high.slope * width / high.value;
  if (low.step == 0 && high.value > -100 * low.slope * width && power > 1.5 && power < 12)
    return std::clamp(std::pow(-low.slope / high.slope, 1 / (power - 1)), 1e-6, 0.5);
  double share = (cubic_minimum(low, high) - low.step) / width;
  // As Moré and Thuente do: where the value has risen steeply, the parabola is the better guess.
  const double parabola = -low.slope * width / (2 * (high.value - low.value - low.slope * width));
  if (high.value > low.value && !(share <= parabola))
    share = std::isnan(share) ? parabola : (share + parabola) / 2;
  return std::isnan(share) ? 0.5 : std::clamp(share, low.step == 0 ? 1e-3 : 0.1, 0.9);
}

bool within_factor(double a, double b, double factor) { return a < factor * b && b < factor * a; }

}  // namespace

void LineSearch::begin(double slope, double longest_step) {
  *this = {};
  origin_slope = low.slope = slope;
  longest = longest_step;
  step = std::min(1.0, longest);
}

bool LineSearch::is_capped() const { return step >= 0.99 * longest; }

bool LineSearch::is_blocked() const { return is_bracketed && std::isnan(high.value); }

/// Whether projection onto the bounds has bent the search path away from the straight line.
bool LineSearch::is_bent(const Trial& trial) const {
  return std::abs(trial.predicted - step * origin_slope) > -1e-3 * trial.predicted;
}

double LineSearch::curvature_share(const Trial& trial, double noise) const {
  const double mean = 2 * (trial.estimated - trial.predicted);
  const double share = 1 - 6 * (trial.value - trial.estimated) / mean;
  const bool is_known = mean > 0 && !is_bent(trial) && std::abs(trial.value) > 1e3 * noise;
  return is_known && share < 0.98 ? std::max(share, 0.5) : 1;
}

LineSearch::Decision LineSearch::judge(const Trial& trial, const Rules& rules) {
  ++trials;
  const bool failed = !std::isfinite(trial.value + trial.slope + trial.estimated);
  // Near a minimum the change in value is lost in noise, but the slopes still give an estimate of
  // it (Hager and Zhang 2005).
  const bool is_level = std::abs(trial.value) <= rules.noise && trial.value <= rules.headroom &&
                        std::abs(trial.estimated) <= rules.noise;
  const bool is_unnoticed = trial.value == 0 && within_factor(-trial.slope, -origin_slope, 1.001);
  if (is_unnoticed && !is_level && !is_bracketed && !has_kept() && trials < rules.most_trials &&
      !is_capped()) {
    step = std::min(stride() * step, longest);
    return Decision::try_again;
  }
  Point here{step, is_level ? trial.estimated : trial.value, trial.slope};
  if (failed) here.value = std::nan("");
  here.mismatch = here.value - trial.estimated;

  const bool is_lowest = here.value < kept.value;
  const bool has_fallen =
      is_lowest && trial.predicted < 0 && here.value <= rules.sufficient_decrease * trial.predicted;
  const bool is_flat = rules.curvature_condition >= 1 ||
                       std::abs(here.slope) <= -rules.curvature_condition * origin_slope;
  // The curvature condition may be impossible to meet: a bound can put the minimum at a kink, and a
  // failed evaluation or `max_step` can put the minimum out of reach.
  const bool is_cut_off = here.slope > 0 ? is_bent(trial) : is_capped();
  if (has_fallen && (is_flat || is_cut_off || is_blocked())) return Decision::accept;

  if (is_bracketed && has_kept()) ++refinements;
  if (is_lowest) {
    kept = here;
    kept_predicted = trial.predicted;
  }
  const bool is_hidden = within_factor(-here.slope, -origin_slope, 1.5) &&
                         here.value <= rules.noise && -origin_slope * step <= rules.noise;
  if (!has_kept() && is_hidden) return Decision::give_up;
  // If the simulation fails or the slopes mislead beyond a point that is already lower, narrowing
  // the bracket would gain little.
  const bool is_misleading = !is_lowest && low.step > 0 && !(here.slope * (step - low.step) >= 0);
  const Point before = low;
  narrow(here, has_fallen);
  if (is_misleading || refinements >= most_refinements || trials >= rules.most_trials) {
    return is_lowest ? Decision::accept : conclude();
  }
  step = is_bracketed ? low.step + share_of_bracket(low, high, trials) * (high.step - low.step)
                      : extrapolate(before);
  return is_lowest ? Decision::keep_and_retry : Decision::try_again;
}

void LineSearch::narrow(const Point& here, bool has_fallen) {
  if (!has_fallen) {
    high = here;
    is_bracketed = true;
    return;
  }
  if (here.slope * (is_bracketed ? high.step - low.step : 1) >= 0) {
    high = low;
    is_bracketed = true;
  }
  low = here;
}

/// The factor by which the step grows where no curvature shows. The factor increases with each
/// trial, so that the search soon reaches the right scale in any units.
double LineSearch::stride() const {
  return std::min(4 * std::exp2(static_cast<double>(trials)), 1e3);
}

double LineSearch::extrapolate(const Point& before) const {
  const double guess = cubic_minimum(before, low);
  const double next = guess > step ? std::clamp(guess, 2 * step, std::max(stride(), 100.0) * step)
                                   : stride() * step;
  return std::min(next, longest);
}

bool LineSearch::avoid(bool is_low) {
  if (!is_bracketed) {
    const double before = step;
    step = std::min(8 * step, longest);
    return step > before && std::isfinite(step);
  }
  (is_low ? low : high).step = step;
  step = (low.step + high.step) / 2;
  return !is_low;
}

void LineSearch::declare(StateRecord& record) {
  record.add("step", step);
  record.add("trials", trials);
  record.add("refinements", refinements);
  record.add("is_bracketed", is_bracketed, 1);
  record.add("origin_slope", origin_slope);
  record.add("longest_step", longest);
  record.add("least_step", least_step);
  record.add("length", length);
  record.add("kept_predicted", kept_predicted);
  for (const auto& [name, point] :
       {std::pair{"low", &low}, std::pair{"high", &high}, std::pair{"kept", &kept}}) {
    record.add(concat(name, "_step"), point->step);
    record.add(concat(name, "_value"), point->value);
    record.add(concat(name, "_slope"), point->slope);
    record.add(concat(name, "_mismatch"), point->mismatch);
  }
}

}  // namespace talweg::detail
