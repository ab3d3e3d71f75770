#pragma once

#include <vector>

#include <talweg/curvature.hpp>

#include "methods/lbfgs/line_search.hpp"
#include "methods/method.hpp"

namespace talweg::detail {

/// L-BFGS's state arrays. Slot i of the history follows as s and y.
struct Vector {
  enum : std::int64_t { accepted, gradient, direction, work, first_slot };

  static std::int64_t s(std::int64_t slot) { return first_slot + 2 * slot; }
  static std::int64_t y(std::int64_t slot) { return first_slot + 2 * slot + 1; }
};

/// What L-BFGS keeps for a whole optimizer, beside its arrays. Every rank has the same.
struct Search {
  /// Calls `visit(name, number)` for what a checkpoint holds.
  template <class Visit>
  void for_numbers(const Visit& visit) {
    const std::pair<const char*, double*> numbers[] = {{"evaluations", &evaluations},
                                                       {"iterations", &iterations},
                                                       {"best_objective", &best},
                                                       {"first_objective", &first},
                                                       {"projected_gradient", &projected_gradient},
                                                       {"lowest_objective", &lowest},
                                                       {"least_gradient", &least_gradient},
                                                       {"stalls", &stalls},
                                                       {"is_searching", &is_searching},
                                                       {"has_best", &has_best},
                                                       {"pairs", &pairs},
                                                       {"next_slot", &next_slot},
                                                       {"scale", &scale},
                                                       {"step", &line.step},
                                                       {"trials", &line.trials},
                                                       {"is_bracketed", &line.is_bracketed},
                                                       {"is_settling", &line.is_settling},
                                                       {"origin_value", &line.origin.value},
                                                       {"origin_slope", &line.origin.slope},
                                                       {"low_step", &line.low.step},
                                                       {"low_value", &line.low.value},
                                                       {"low_slope", &line.low.slope},
                                                       {"high_step", &line.high.step},
                                                       {"high_value", &line.high.value},
                                                       {"high_slope", &line.high.slope}};
    for (const auto& [name, number] : numbers) visit(name, *number);
  }

  double evaluations = 0, iterations = 0;
  double best = 0;   ///< the value at the accepted point, negated to maximize
  double first = 0;  ///< and at the first one
  double projected_gradient = 0;
  double lowest = 0, least_gradient = 0;  ///< the records that count as progress
  double stalls = 0;        ///< iterations since the last of those; a blocked one counts as three
  double is_searching = 0;  ///< if not, the next evaluation is taken as a starting point
  double has_best = 0;
  double pairs = 0;      ///< in the slots just before `next_slot`
  double next_slot = 0;  ///< the line search's scratch, where the next pair will be
  double scale = 1;      ///< sᵀy/yᵀH₀y of the newest pair
  LineSearch line;
  std::vector<double> products;  ///< sᵢᵀyⱼ at i·history + j, where pair i is not newer than pair j
};

}  // namespace talweg::detail
