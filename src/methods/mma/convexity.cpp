#include "methods/mma/convexity.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {
namespace {

/// GCMMA makes ρ this many times what the last trial has needed.
constexpr double convexity_margin = 1.5;

}  // namespace

void Convexity::reset(bool is_conservative) {
  std::fill(state_.missing_convexity.begin(), state_.missing_convexity.end(), 0.0);
  for (int k = 0; k < functions(); ++k)
    state_.convexity[k] = is_conservative ? mean_slope(k) / 10 : 0;
}

double Convexity::noise(int function) const { return feasibility_.noise(function); }

/// By how much sign·function is worse at the trial than its approximation, beyond the noise.
double Convexity::excess(const Evaluation& trial, int function, double sign) const {
  const double change = trial.values[function] - search_.values[function];
  return sign * change - noise(function) - state_.predicted_change(function, sign);
}

/// The ρ with which the function's approximations would have been just right at the trial.
double Convexity::needed(const Evaluation& trial, int function) const {
  double most = function == 0 ? excess(trial, 0, 1) : -Range::unbounded;
  for (const Side& side : sides_) {
    if (side.function == function) most = std::max(most, excess(trial, function, side.sign));
  }
  const double beyond_noise = most > 0 ? most : std::min(0.0, most + 2 * noise(function));
  return state_.convexity[function] + (state_.distance > 0 ? beyond_noise / state_.distance : 0);
}

bool Convexity::has_kept_promises(const Evaluation& trial) const {
  const auto is_kept = [&](const Side& side) {
    const int k = side.function;
    const double violation = side.sign * (trial.values[k] - side.level);
    const double before = side.sign * (search_.values[k] - side.level);
    return violation <= std::max(feasibility_.allowed_violation(k), before / 2) ||
           excess(trial, k, side.sign) <= 0;
  };
  return excess(trial, 0, 1) <= std::abs(state_.predicted_change(0, 1)) / 2 &&
         std::all_of(sides_.begin(), sides_.end(), is_kept);
}

double Convexity::largest_excess(const Evaluation& trial) const {
  double largest = excess(trial, 0, 1) / state_.slopes[0];
  for (const auto& [k, sign, level, is_equality] : sides_)
    largest = std::fmax(largest, excess(trial, k, sign) / state_.slopes[k]);
  return largest;
}

bool Convexity::raise(const Evaluation& trial) {
  bool is_enough = true;
  for (int k = 0; k < functions(); ++k) {
    double& rho = state_.convexity[k];
    const double wanted = needed(trial, k);
    const double limit = 100 * std::max(rho, mean_slope(k));  // in case the value is wild
    if (wanted <= rho) continue;
    rho = std::min(convexity_margin * wanted, limit > 0 ? limit : Range::unbounded);
    is_enough = is_enough && rho >= wanted;
  }
  return is_enough;
}

void Convexity::ease(const Evaluation& trial) {
  for (int k = 0; k < functions(); ++k) {
    double& rho = state_.convexity[k];
    const double wanted = needed(trial, k);
    rho = wanted == rho ? rho / 2 : std::max(rho / 10, convexity_margin * wanted);
  }
}

void Convexity::make_up(const Evaluation& trial, const MmaApproximation::Curvatures& modelled) {
  if (!(modelled.per_convexity > 0)) return;
  // These are curvatures along the step, each as the ρ that would give it.
  const auto measured = [&](int k) {
    const Evaluation::Function& function = trial.functions[k];
    return sign(search_.multipliers[k]) * (function.slope_after - function.slope_before) /
           modelled.per_convexity;
  };
  const auto known = [&](int k) {
    return modelled.of_gradients[k] / modelled.per_convexity + state_.convexity[k];
  };
  const auto shortfall = [&](int k) { return std::max(0.0, measured(k) - known(k)); };
  const auto in_lagrangian = [&](const auto& part) {
    double sum = 0;
    for (int k = 0; k < functions(); ++k) sum += std::abs(search_.multipliers[k]) * part(k);
    return sum;
  };
  const double all_measured = in_lagrangian(measured);
  const double all_known = in_lagrangian(known);
  const double all_missing = in_lagrangian([&](int k) { return state_.missing_convexity[k]; });

  // At first the asymptotes are left to deal with any overshoot that is shorter than the step.
  const double tolerated = all_missing > 0 ? 1 : state_.rounds < 15 ? 2 : 1.1;
  const double share = all_measured > tolerated * all_known
                           ? (all_measured - all_known) / in_lagrangian(shortfall)
                           : 0;
  const double kept = all_measured > 0 && all_measured < 1e-3 * all_missing ? 0.1 : 0.5;
  for (int k = 0; k < functions(); ++k) {
    double& missing = state_.missing_convexity[k];
    missing = std::max(kept * missing, share * shortfall(k));
    if (missing < 1e-3 * mean_slope(k)) missing = 0;
  }
}

}  // namespace talweg::detail
