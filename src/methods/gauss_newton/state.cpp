#include "methods/gauss_newton/state.hpp"

#include <cmath>

#include "core/report_fields.hpp"
#include "solvers/convergence/sizes.hpp"

namespace talweg::detail {

void FitState::declare(StateRecord& record) {
  record.add("phase", phase, static_cast<int>(Phase::checking));
  record.add("ending", ending, static_cast<int>(last_ending));
  record.add("cause", cause, static_cast<int>(last_cause));
  record.add("evaluations", evaluations);
  record.add("jacobians", jacobians);
  record.add("iterations", iterations);
  record.add("has_accepted", has_accepted);
  record.add("trials", trials);
  record.add("quality", quality, static_cast<int>(Quality::updated));
  record.add("may_sketch", may_sketch, 1);
  record.add("has_left_sketch", has_left_sketch, 1);
  record.add("misses", misses);
  record.add("needs_qr", needs_qr);
  record.add_varying("asked", asked);
  record.add_varying("accepted", accepted);
  record.add_varying("candidate", candidate);
  record.add("candidate_objective", candidate_objective);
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
  record.add("accepted_damping", accepted_damping);
  record.add("last_remaining_gain", last_remaining_gain);
  record.add_varying("probe_line", probe_line);
  record.add_varying("promising_step", promising_step);
  record.add("has_probed_idle", has_probed_idle, 1);
  record.add_varying("switched_off", switched_off);
  judge.declare(record);
  check.declare(record);
  diagnosis.declare(record);
  differences.declare(record);
}

void FitState::start_again() {
  FitState next;
  next.evaluations = evaluations;
  next.jacobians = jacobians;
  next.iterations = iterations;
  next.trials = trials;
  next.needs_qr = needs_qr;
  next.judge.noise.reserve(1);
  next.check.reserve(1);
  *this = std::move(next);
}

double Fit::precision() const {
  return model.has_floats ? std::numeric_limits<float>::epsilon() : unknowns.precision();
}

double Fit::jacobian_error() const { return std::max(precision(), model.error); }

double Fit::size_of_terms() const {
  double squares = 0;
  for (std::int64_t i = 0; i < size(); ++i)
    squares += std::pow(model.norms[i] * state.accepted[i], 2);
  return std::sqrt(squares);
}

/// A residual is usually a difference of much larger terms, and has their rounding error.
void Fit::expect_noise(double objective, double terms, std::int64_t rows) const {
  Noise& of = state.judge.noise;
  const double norm = std::sqrt(2 * objective);
  const double range =
      std::max(norm, std::min(std::sqrt(2 * state.judge.first_objective()), terms));
  of.rounding[0] = norm * precision() * (2 * norm + 4 * terms);
  of.guess[0] = norm * options->noise * range / std::sqrt(static_cast<double>(rows));
  of.follow(objective, norm);
}

double Fit::size_of_entry(std::int64_t i) const {
  const Unknowns::Entry& entry = unknowns[i];
  return entry_size(state.accepted[i], threshold::least_size * state.largest[i], entry.scale,
                    entry.upper - entry.lower);
}

double Fit::relative_step(const HostVector& step) const {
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
