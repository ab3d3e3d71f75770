#include "methods/sqp/merit.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {

void Merit::raise_penalties() {
  for (int k = 1; k < functions() && !state_.is_relaxed; ++k) {
    const double needed = 1.1 * std::abs(search_.multipliers[k]);
    state_.penalties[k] = std::max(needed, (state_.penalties[k] + needed) / 2);
  }
}

double Merit::penalty(int function, double value) const {
  const double violation = constraints_[function - 1].violation(value);
  if (state_.is_relaxed) return square(violation / state_.scales[function]) / 2;
  return state_.penalties[function] * std::max(0.0, violation - feasibility_.noise(function));
}

/// The merit of a point where each constraint k has `value(k)`.
template <class Value>
double Merit::of(double objective_change, const Value& value) const {
  double sum = state_.objective_weight * objective_change;
  for (int k = 1; k < functions(); ++k) sum += penalty(k, value(k)) - penalty(k, search_.values[k]);
  return sum;
}

double Merit::slope() const {
  return of(state_.slopes[0], [&](int k) { return search_.values[k] + state_.slopes[k]; });
}

double Merit::objective_change(const Evaluation& trial) const {
  const double change = trial.values[0] - search_.values[0];
  const double estimate = trial.functions[0].estimated_change();
  return std::abs(change - estimate) <= 2 * feasibility_.noise(0) ? estimate : change;
}

double Merit::at(const Evaluation& trial) const {
  return of(objective_change(trial), [&](int k) { return trial.values[k]; });
}

bool Merit::accepts(const Evaluation& trial) const {
  double bar = 0;
  const bool may_rise =
      state_.trials == 0 && search_.judge.stalled_iterations() < 5 && !state_.is_relaxed;
  for (std::int64_t i = 0; i < state_.earlier_points && may_rise; ++i) {
    const double* values = &state_.earlier_values[i * functions()];
    bar = std::max(bar, of(values[0], [&](int k) { return values[k]; }));
  }
  // Near a solution, the constraints' rounding is worth more than all that is left to gain.
  for (int k = 1; k < functions() && state_.step == 1; ++k)
    bar += std::abs(search_.multipliers[k]) * feasibility_.noise(k);
  return trial.has_moved() && at(trial) <= bar + 1e-4 * state_.step * std::min(slope(), 0.0) &&
         !has_strayed(trial);
}

/// Whether the trial has left some constraint far behind. Out there the objective may fall faster
/// than any penalty grows.
bool Merit::has_strayed(const Evaluation& trial) const {
  for (int k = 1; k < functions() && !state_.is_relaxed; ++k) {
    const double violation = constraints_[k - 1].violation(trial.values[k]);
    const double size = std::max(search_.variations[k], std::abs(search_.values[k]));
    if (size > 0 && violation > std::max(feasibility_.violation(k), size / 2)) return true;
  }
  return false;
}

void Merit::remember(const Evaluation& trial) {
  const double change = objective_change(trial);
  std::vector<double>& earlier = state_.earlier_values;
  std::copy_backward(earlier.begin(), earlier.end() - functions(), earlier.end());
  std::copy(search_.values.begin(), search_.values.end(), earlier.begin());
  earlier[0] = 0;
  for (std::size_t i = 0; i < earlier.size(); i += functions()) earlier[i] -= change;
  state_.earlier_points = std::min<std::int64_t>(state_.earlier_points + 1, SqpState::remembered);
}

double Merit::violation_norm() const {
  double sum = 0;
  for (int k = 1; k < functions(); ++k) sum += square(feasibility_.violation(k) / state_.scales[k]);
  return std::sqrt(sum);
}

}  // namespace talweg::detail
