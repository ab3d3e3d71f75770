#include "solvers/convergence/diagnosis.hpp"

#include <cmath>
#include <utility>

#include "solvers/convergence/thresholds.hpp"

namespace talweg::detail {
namespace {

/// Two mismatches count as the same within this factor, and as in proportion within the next.
constexpr double same_factor = 1.02;
constexpr double proportion_factor = 1.25;

bool within_factor(double a, double b, double factor) { return a < factor * b && b < factor * a; }

}  // namespace

void Diagnosis::note(const Sample& trial, double noise, double least_jump) {
  const double step = trial.relative_step;
  const double mismatch = trial.mismatch();
  const double shrinking = step / std::exchange(last_step_, step);
  const double before = std::exchange(last_mismatch_, mismatch);
  if (!std::isfinite(mismatch)) {
    cause_ = Cause::failed_evaluations;
    agreeing_ = 0;
    return;
  }
  // Curvature explains a mismatch that is not well above the change of the slope.
  const bool is_unexplained = mismatch > noise && mismatch > 2 * std::abs(trial.bend());
  if (!is_unexplained || !(shrinking * proportion_factor < 1) || !(before > 0)) {
    agreeing_ = 0;
    if (mismatch > noise && cause_ != Cause::failed_evaluations) cause_ = Cause::rough_objective;
    return;
  }
  const bool is_in_proportion =
      trial.change != 0 && within_factor(mismatch, shrinking * before, proportion_factor);
  // Far from the point, a function that levels off also has a mismatch that stays.
  const bool is_near = step <= threshold::least_size;
  // Without a slope at the trial, curvature leaves a mismatch that falls with the step's square.
  const bool is_curvature = within_factor(mismatch, shrinking * shrinking * before, 2);
  if (!is_in_proportion && (!is_near || is_curvature)) {
    agreeing_ = 0;
    return;
  }
  const Cause found = is_in_proportion ? Cause::wrong_gradient : Cause::rough_objective;
  agreeing_ = std::exchange(cause_, found) == found ? agreeing_ + 1 : 1;
  has_jumped_ = is_near && within_factor(mismatch, before, same_factor) && mismatch > least_jump &&
                mismatch > threshold::clearly * std::abs(trial.by_first_slope);
}

void Diagnosis::declare(StateRecord& record) {
  record.add("suspected_cause", cause_, static_cast<int>(Cause::no_effect));
  record.add("agreeing_trials", agreeing_);
  record.add("has_jumped", has_jumped_, 1);
  record.add("rejected_step", last_step_);
  record.add("rejected_mismatch", last_mismatch_);
}

}  // namespace talweg::detail
