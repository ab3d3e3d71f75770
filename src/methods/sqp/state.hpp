#pragma once

#include "solvers/search/constrained_search.hpp"

namespace talweg::detail {

struct SqpOptions : ConstrainedOptions {
  using ConstrainedOptions::ConstrainedOptions;
  std::int64_t history = declare(
      Option::integer("history", 10, {1, 100}, "Pairs of steps and gradient changes that are kept")
          .structural());
};

/// What SQP keeps beside its vectors. A vector has an element for each function, unless it says
/// otherwise.
struct SqpState {
  /// How many earlier points a trial may be compared with.
  static constexpr int remembered = 3;

  // The quasi-Newton model.
  std::int64_t pairs = 0, next_slot = 0;
  double curvature = 0;  ///< the multiple of I that the model starts from; 0 until there is one

  // The line search.
  std::vector<double> penalties;  ///< the violations' weights in the merit function
  std::vector<double> slopes;     ///< along the direction
  double direction_square = 0;    ///< the direction's squared norm, in units of the sizes
  double length = 0, cap = 0;     ///< the direction's Outlook::length and Outlook::cap
  double step = 1, last_step = 1;
  double radius = 0;                      ///< the longest Outlook::length that a trial may have
  std::int64_t trials = 0, failures = 0;  ///< rejected in this search, and failed among those
  std::int64_t short_steps = 0;           ///< in a row, at points that are not feasible
  /// The values at the last few accepted points, with the objective relative to the newest.
  std::vector<double> earlier_values;
  std::int64_t earlier_points = 0;

  // While the subproblem is relaxed, the merit is weight·objective + ½·Σ (violation/scale)².
  bool is_relaxed = false;
  std::int64_t relaxations = 0;
  double objective_weight = 1, violation_goal = 0;
  std::vector<double> scales;

  void allocate(const BoundConstraints& constraints) {
    for (std::vector<double>* vector : {&penalties, &slopes, &scales})
      vector->resize(1 + constraints.size());
    earlier_values.resize(remembered * (1 + constraints.size()));
  }

  void declare(StateRecord& record, std::int64_t history) {
    record.add("pairs", pairs, static_cast<double>(history));
    record.add("next_slot", next_slot, static_cast<double>(history - 1));
    record.add("curvature", curvature);
    record.add("penalties", penalties);
    record.add("slopes", slopes);
    record.add("direction_square", direction_square);
    record.add("length", length);
    record.add("cap", cap);
    record.add("step", step);
    record.add("last_step", last_step);
    record.add("radius", radius);
    record.add("trials", trials);
    record.add("failures", failures);
    record.add("short_steps", short_steps);
    record.add("earlier_values", earlier_values);
    record.add("earlier_points", earlier_points, remembered);
    record.add("is_relaxed", is_relaxed, 1);
    record.add("relaxations", relaxations);
    record.add("objective_weight", objective_weight);
    record.add("violation_goal", violation_goal);
    record.add("scales", scales);
  }
};

}  // namespace talweg::detail
