#include "methods/gauss_newton/state.hpp"

#include <cmath>

namespace talweg::detail {

void FitState::declare(StateRecord& record) {
  record.add("phase", phase, static_cast<int>(Phase::differences));
  record.add("ending", ending, static_cast<int>(Ending::objective_changed));
  record.add("cause", cause, static_cast<int>(Cause::tolerance_too_small));
  record.add("evaluations", evaluations);
  record.add("jacobians", jacobians);
  record.add("iterations", iterations);
  record.add("has_accepted", has_accepted);
  record.add("needs_qr", needs_qr);
  record.add_varying("asked", asked);
  record.add_varying("accepted", accepted);
  record.add_varying("candidate", candidate);
  record.add("candidate_objective", candidate_objective);
  record.add("objective", standing.objective);
  record.add("first_objective", standing.first_objective);
  record.add("objective_before", standing.objective_before);
  record.add("projected_gradient", standing.projected_gradient);
  record.add("gradient_norm", standing.gradient_norm);
  record.add("first_gradient", standing.first_gradient);
  record.add_varying("start", start);
  record.add_varying("largest", largest);
  record.add_varying("largest_norms", largest_norms);
  record.add_varying("metric", metric);
  record.add_varying("scales", scales);
  record.add("damping", damping);
  record.add("predicted", predicted);
  record.add("length", length);
  record.add("curvature", curvature);
  record.add("corrections", corrections);
  record.add("rejections", rejections);
  record.add("was_easy", was_easy);
  record.add("poor_iterations", poor_iterations);
  record.add("blocked_iterations", blocked_iterations);
  record.add("last_remaining_gain", last_remaining_gain);
  record.add("last_ratio", last_ratio);
  record.add("last_rise", last_rise);
  record.add("has_changed", has_changed);
  record.add("column", column);
  record.add("sides_tried", sides_tried);
  record.add("sides_taken", sides_taken);
  record.add("retries", retries);
  record.add("width", width);
}

void FitState::start_again() {
  FitState next;
  next.evaluations = evaluations;
  next.jacobians = jacobians;
  next.iterations = iterations;
  next.needs_qr = needs_qr;
  *this = std::move(next);
}

double Fit::precision() const {
  return model.has_floats ? std::numeric_limits<float>::epsilon() : unknowns.precision();
}

double Fit::jacobian_error() const { return std::max(precision(), model.error); }

double Fit::range_of_residuals() const {
  const Standing& at = state.standing;
  return std::max(std::sqrt(2 * at.objective),
                  std::min(std::sqrt(2 * at.first_objective), size_of_terms()));
}

double Fit::size_of_terms() const {
  double squares = 0;
  for (std::int64_t i = 0; i < size(); ++i)
    squares += std::pow(model.norms[i] * state.accepted[i], 2);
  return std::sqrt(squares);
}

/// A residual is usually a difference of much larger terms, and has their rounding error.
double Fit::noise() const {
  const double norm = std::sqrt(2 * state.standing.objective);
  const double of_one_row =
      range_of_residuals() / std::sqrt(static_cast<double>(model.weighted_rows));
  return norm * (precision() * (2 * norm + 4 * size_of_terms()) + options->noise * of_one_row);
}

double Fit::size_of_entry(std::int64_t i) const {
  return std::max(std::abs(state.accepted[i]),
                  1e-4 * std::max(state.largest[i], unknowns[i].scale));
}

double Fit::reach(const HostVector& step) const {
  double most = 0;
  for (std::int64_t i = 0; i < size(); ++i) {
    if (step[i] != 0) most = std::max(std::abs(step[i]) / size_of_entry(i), most);
  }
  return most;
}

double Fit::room(std::int64_t i) const {
  const double down = state.accepted[i] - unknowns[i].lower;
  const double up = unknowns[i].upper - state.accepted[i];
  return model.gradient[i] > 0 ? down : model.gradient[i] < 0 ? up : std::max(down, up);
}

}  // namespace talweg::detail
