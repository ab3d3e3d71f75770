#pragma once

#include <limits>

#include <talweg/report.hpp>

#include "algebra/bound_constraint.hpp"
#include "algebra/state_record.hpp"

namespace talweg::detail {

/// The numbers that every ConstrainedSearch keeps from one step to the next.
struct ConstrainedState {
  static constexpr double none_yet = std::numeric_limits<double>::max();

  bool has_best = false;      ///< whether a point has been accepted
  bool is_searching = false;  ///< whether the parameters hold a trial point
  bool wants_derivatives = true;
  Ending ending = Ending::none;
  Cause cause = Cause::none;
  Ending probed_ending =
      Ending::none;         ///< set if the trial point is a probe, to confirm this ending
  std::int64_t probes = 0;  ///< that have refuted an ending
  std::int64_t evaluations = 0, iterations = 0;

  // These describe the accepted point. A vector has an element for each function, and the
  // objective is function 0.
  std::vector<double> values;
  std::vector<double> multipliers;  ///< the objective's is its weight in the Lagrangian
  std::vector<double> variations;   ///< by how much a function changes if all entries do by 100%
  std::vector<double> roundings;    ///< the error that rounding the entries leaves in a function
  double projected_gradient = StepReport::unknown, optimality = StepReport::unknown;
  double reach = 0;  ///< of the step from there

  // For each parameter, its largest entry at the start, and at any accepted point so far.
  std::vector<double> start_sizes, peaks;
  double unit = 1;  ///< the guess at the size of parameters that have started as zeros
  bool is_blind =
      false;  ///< whether no step has tested that guess yet, so that no reach means anything

  // What the stopping rules remember of the run.
  std::vector<double> limits;  ///< two for each function
  double first_objective = 0, first_variation = 0, objective_before = StepReport::unknown;
  double first_gradient = 0;  ///< the norm of the Lagrangian's first projected gradient
  double reference = 0;       ///< how much the gradients have ever promised to gain
  bool has_tried = false;     ///< whether a trial has been evaluated since the start
  double least_gap = none_yet, least_violation = none_yet, lowest = none_yet, stalls = 0;
  std::int64_t calm_iterations = 0, straight_iterations = 0;
  std::int64_t settled_iterations = 0;  ///< since the functions last changed

  /// The parameters no longer hold a trial point.
  void break_off() {
    is_searching = false;
    wants_derivatives = true;
    probed_ending = Ending::none;
  }

  void allocate(const BoundConstraints& constraints) {
    for (std::vector<double>* vector : {&values, &multipliers, &variations, &roundings})
      vector->resize(1 + constraints.size());
    limits.resize(2 + 2 * constraints.size());
  }

  void declare(StateRecord& record, const BoundConstraints& constraints) {
    std::string& names = record.identity["constraints"];
    for (const BoundConstraint& one : constraints) names += (names.empty() ? "" : ", ") + one.name;
    record.add("has_best", has_best, 1);
    record.add("is_searching", is_searching, 1);
    record.add("wants_derivatives", wants_derivatives, 1);
    record.add("ending", ending, static_cast<int>(Ending::optimality_tolerance));
    record.add("cause", cause, static_cast<int>(Cause::tolerance_too_small));
    record.add("probed_ending", probed_ending, static_cast<int>(Ending::optimality_tolerance));
    record.add("probes", probes);
    record.add("evaluations", evaluations);
    record.add("iterations", iterations);
    record.add("values", values);
    record.add("multipliers", multipliers);
    record.add("variations", variations);
    record.add("roundings", roundings);
    record.add("projected_gradient", projected_gradient);
    record.add("optimality", optimality);
    record.add("reach", reach);
    record.add_varying("start_sizes", start_sizes);
    record.add_varying("peaks", peaks);
    record.add("unit", unit);
    record.add("is_blind", is_blind, 1);
    record.add("limits", limits);
    record.add("first_objective", first_objective);
    record.add("first_variation", first_variation);
    record.add("objective_before", objective_before);
    record.add("first_gradient", first_gradient);
    record.add("reference", reference);
    record.add("has_tried", has_tried, 1);
    record.add("least_gap", least_gap);
    record.add("least_violation", least_violation);
    record.add("lowest", lowest);
    record.add("stalls", stalls);
    record.add("calm_iterations", calm_iterations);
    record.add("straight_iterations", straight_iterations);
    record.add("settled_iterations", settled_iterations);
  }
};

}  // namespace talweg::detail
