#include "constrained/verdicts.hpp"

#include <algorithm>
#include <cmath>

namespace talweg::detail {

double Verdicts::noise(int function) const {
  const double share = std::max(is_float() ? 4 * precision_ : 1e-14, 2 * options_.noise);
  return share * std::abs(state_.values[function]) + state_.roundings[function] +
         (function > 0 ? 2 * options_.noise * state_.variations[function] : 0);
}

double Verdicts::allowed_violation(int function, double share) const {
  const double given = options_.constraint_tolerance;
  const double tolerance = is_automatic(given) ? (is_float() ? 1e-5 : 1e-8) : given;
  return std::max(share * tolerance * state_.variations[function], noise(function));
}

bool Verdicts::is_feasible(double share) const {
  for (int k = 1; k <= length(constraints_); ++k) {
    if (!(violation(k) <= allowed_violation(k, share))) return false;
  }
  return true;
}

/// How far a constraint is from the limit that its multiplier belongs to, beyond the noise.
double Verdicts::slack(int function) const {
  const BoundConstraint& constraint = constraints_[function - 1];
  const double multiplier = state_.multipliers[function];
  if (multiplier == 0) return 0;
  const double limit = multiplier > 0 ? constraint.upper : constraint.lower;
  return std::max(0.0, std::abs(state_.values[function] - limit) - noise(function));
}

double Verdicts::step_tolerance() const {
  if (!is_automatic(options_.step_tolerance)) return options_.step_tolerance;
  return options_.wants_the_limit() ? 0 : is_float() ? 1e-5 : 1e-8;
}

/// Fills in what the report says of the point. Returns the gap, with the constraints' slacks in it.
double Verdicts::measure(const Outlook& outlook) {
  double gap = outlook.gap;
  for (int k = 1; k <= length(constraints_); ++k) gap += std::abs(state_.multipliers[k]) * slack(k);
  if (state_.first_gradient == 0) state_.first_gradient = outlook.gradient_norm;
  state_.projected_gradient = outlook.projected_gradient;
  state_.optimality = gap == 0 ? 0 : gap / std::max({outlook.terms, state_.reference, gap});
  state_.reach = state_.is_blind && outlook.reach > 0 ? Range::unbounded : outlook.reach;
  state_.settled_iterations += 1;
  return gap;
}

void Verdicts::record(const Outlook& outlook) {
  state_.calm_iterations = 0;
  count_stall(measure(outlook));
}

Ending Verdicts::judge(const Outlook& outlook) {
  if (!is_feasible()) {
    record(outlook);
    return Ending::none;
  }
  const double gap = measure(outlook);
  // A gradient of the Lagrangian says nothing unless its constraints are at their limits.
  const double at_stake = std::max(outlook.terms, state_.variations[0]);
  const bool is_complementary = gap - outlook.gap <= 1e-8 * at_stake;

  // The objective may rise on the way to a solution, so it is the size of its change that counts.
  const double objective = state_.values[0];
  Ending ending = options_.tolerance_met(
      {objective, state_.first_objective, objective + std::abs(state_.objective_before - objective),
       is_complementary ? outlook.projected_gradient : Range::unbounded,
       is_complementary ? outlook.gradient_norm : Range::unbounded, state_.first_gradient});
  if (state_.variations[0] == 0) ending = Ending::gradient_tolerance;
  if (ending == Ending::none) {
    ending = judge_steps(gap, outlook.terms);
  } else {
    state_.calm_iterations += 1;
  }
  count_stall(gap);
  const bool can_polish = !is_feasible(habits_.polish) && state_.calm_iterations < 4 &&
                          is_automatic(options_.constraint_tolerance) && outlook.reach > 0;
  if (can_polish) return Ending::none;
  if (state_.variations[0] == 0) {  // the multipliers belong to the step alone
    std::fill(state_.multipliers.begin() + 1, state_.multipliers.end(), 0.0);
    state_.projected_gradient = state_.optimality = 0;
  }
  return ending;
}

/// In a long run, further digits cost many evaluations each.
double Verdicts::optimality_tolerance() const {
  if (!is_automatic(options_.optimality_tolerance)) return options_.optimality_tolerance;
  if (options_.wants_the_limit()) return 0;
  const double slowness = std::pow(static_cast<double>(state_.settled_iterations) / 25, 4);
  return std::max(std::clamp(slowness, 1.0, 100.0) * habits_.optimality_tolerance,
                  100 * precision_);
}

Ending Verdicts::judge_steps(double gap, double terms) {
  const double balance = optimality_tolerance();
  // Entries with large gradients can hide others from the sums, but not from the step.
  const bool is_balanced = gap < balance * terms && state_.reach <= std::min(1e3 * balance, 1.0);
  const double tolerance = step_tolerance();
  const bool is_calm =
      state_.reach <= tolerance && state_.optimality <= std::min(100 * tolerance, 0.1);
  state_.calm_iterations = is_calm || is_balanced ? state_.calm_iterations + 1 : 0;
  if (is_balanced) return Ending::optimality_tolerance;
  if (!is_calm || tolerance == 0) return Ending::none;

  // A short step may only mean that the model overrates the curvature. Then the gap stays.
  const std::int64_t needed = gap <= 100 * tolerance * terms ? 1
                              : gap < state_.least_gap / 2   ? 2
                                                             : 8;
  return state_.calm_iterations >= needed || state_.reach <= 8 * precision_ ? Ending::step_tolerance
                                                                            : Ending::none;
}

void Verdicts::count_stall(double gap) {
  bool has_record = false;
  const auto compare = [&](double& least, double now, double to_beat) {
    if (!(now < to_beat)) return;
    least = now;
    has_record = true;
  };
  // A product of the violations does not depend on the constraints' units.
  double violations = 0;
  for (int k = 1; k <= length(constraints_); ++k)
    violations += std::log(violation(k) + allowed_violation(k) + 1e-300);
  compare(state_.least_gap, gap, 0.9 * state_.least_gap);
  if (!is_feasible()) compare(state_.least_violation, violations, state_.least_violation - 1e-3);
  if (is_feasible(1e3)) compare(state_.lowest, state_.values[0], state_.lowest - noise(0));
  // Long steps may be following an objective that the caller keeps changing.
  state_.stalls = has_record ? 0 : state_.stalls + (state_.reach > 1e-3 ? 0.125 : 1);
}

bool Verdicts::has_stalled() const {
  return state_.stalls >= std::max(30.0, static_cast<double>(state_.iterations) / 10);
}

bool Verdicts::minimum_is_near() const {
  const double nearness = std::max(is_float() ? 1e-3 : 1e-6, std::sqrt(options_.noise));
  const auto [least, most] = std::minmax(state_.reach, state_.optimality);
  return is_feasible() && least <= nearness && most <= std::max(is_float() ? 1e-2 : 1e-4, nearness);
}

Ending Verdicts::give_up(Cause cause) {
  const bool is_minimum = minimum_is_near() && cause != Cause::failed_evaluations;
  if (is_minimum && options_.accepts_rounding()) return Ending::rounding;
  state_.cause = is_minimum ? Cause::tolerance_too_small : cause;
  return Ending::no_progress;
}

/// A violation that is hardly above the tolerance may be the simulation's noise.
Ending Verdicts::give_up_on_constraints() {
  if (!is_feasible(is_float() ? 1 : 100)) return Ending::infeasible;
  return give_up(is_feasible() ? Cause::rounding : Cause::rough_objective);
}

bool Verdicts::violation_is_stationary(const Outlook& outlook) const {
  double weighted = 0;
  for (int k = 1; k <= length(constraints_); ++k)
    weighted += std::abs(state_.multipliers[k]) * violation(k);
  return outlook.gap <= 1e-3 * std::max(outlook.terms, weighted);
}

}  // namespace talweg::detail
