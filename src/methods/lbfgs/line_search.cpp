#include "methods/lbfgs/line_search.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {
namespace {

using Point = LineSearch::Point;

constexpr double sufficient_decrease = 1e-4;
constexpr double flat_enough = 0.9;
constexpr int most_trials = 30;
/// Values that differ by this share may differ only in rounding.
constexpr double noise = 1e-13;

/// The minimum of the cubic through two points. It is NaN if there is none.
double cubic_minimum(const Point& a, const Point& b) {
  const double theta = a.slope + b.slope - 3 * (a.value - b.value) / (a.step - b.step);
  const double scale = std::max({std::abs(theta), std::abs(a.slope), std::abs(b.slope)});
  const double gamma =
      std::copysign(scale, b.step - a.step) *
      std::sqrt(theta / scale * (theta / scale) - a.slope / scale * (b.slope / scale));
  return b.step - (b.step - a.step) * (b.slope + gamma - theta) / (b.slope - a.slope + 2 * gamma);
}

/// How far from `low` towards `high` to go.
double share_of_bracket(const Point& low, const Point& high) {
  if (std::isnan(high.value)) return low.step == 0 ? 0.2 : 0.5;
  const double width = high.step - low.step;
  double share = (cubic_minimum(low, high) - low.step) / width;
  // As Moré and Thuente do: where the value has risen steeply, the parabola is the better guess.
  const double parabola = -low.slope * width / (2 * (high.value - low.value - low.slope * width));
  if (high.value > low.value && !(share <= parabola))
    share = std::isnan(share) ? parabola : (share + parabola) / 2;
  return std::isnan(share) ? 0.5 : std::clamp(share, low.step == 0 ? 1e-3 : 0.1, 0.9);
}

}  // namespace

void LineSearch::begin(double value, double slope, double first_step) {
  *this = {};
  origin = low = {0, value, slope};
  step = first_step;
}

LineSearch::Verdict LineSearch::judge(const Trial& trial) {
  const bool failed =
      !std::isfinite(trial.value) || !std::isfinite(trial.slope) || !std::isfinite(trial.predicted);
  const Point here{step, failed ? std::nan("") : trial.value, trial.slope};
  const bool is_flat = std::abs(here.slope) <= -flat_enough * origin.slope;
  const bool has_fallen = trial.predicted < 0 && here.value < origin.value &&
                          here.value <= origin.value + sufficient_decrease * trial.predicted;
  // Near a minimum the slope still tells what the value no longer can (Hager and Zhang 2005).
  const bool is_level =
      trial.predicted < 0 && std::abs(here.value - origin.value) <= noise * std::abs(origin.value);
  if (is_settling != 0) return has_fallen ? Verdict::accept : Verdict::give_up;
  if (is_flat && (has_fallen || is_level)) return Verdict::accept;
  // A bound can put the minimum at a kink, and a failure can hide it. Neither place is flat.
  const bool is_bent = std::abs(trial.predicted - step * origin.slope) > -1e-3 * trial.predicted;
  const bool is_blocked = is_bracketed != 0 && std::isnan(high.value);
  if (has_fallen && ((is_bent && here.slope > 0) || is_blocked)) return Verdict::accept;

  const Point before = low;
  if (trial.predicted == 0 && !failed && is_bracketed == 0) {
    step *= 1e3;  // too short to change any parameter
    return ++trials < most_trials ? Verdict::try_again : Verdict::give_up;
  }
  if (!(has_fallen && here.value < low.value) &&
      !(is_level && here.slope < 0 && is_bracketed == 0)) {
    high = here;
    is_bracketed = 1;
  } else {
    if (here.slope * (is_bracketed != 0 ? high.step - low.step : 1) >= 0) {
      high = low;
      is_bracketed = 1;
    }
    low = here;
  }

  const bool is_narrow = is_bracketed != 0 && std::abs(high.step - low.step) <= 1e-3 * low.step;
  if (++trials >= most_trials || is_narrow || (trial.predicted == 0 && !failed)) {
    if (!(low.value < origin.value)) return Verdict::give_up;
    if (low.step == step) return Verdict::accept;
    is_settling = 1;
    step = low.step;
  } else if (is_bracketed != 0) {
    step = low.step + share_of_bracket(low, high) * (high.step - low.step);
  } else {
    const double guess = cubic_minimum(before, here);
    step = guess > step ? std::clamp(guess, 2 * step, 100 * step) : 8 * step;
  }
  return Verdict::try_again;
}

}  // namespace talweg::detail
