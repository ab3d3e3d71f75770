#pragma once

#include "algebra/solver_options.hpp"

namespace talweg::detail {

/// The options of a DescentSearch, which every solver that is built on one has.
struct SearchOptions : SolverOptions {
  using SolverOptions::SolverOptions;
  std::int64_t max_line_search = declare(
      Option::integer("max_line_search", 20, {1, 1000}, "The most trials in one line search"));
  double sufficient_decrease = declare(
      Option::real("sufficient_decrease", 1e-4, {0, 0.5, false, false},
                   "Wolfe's c₁: the share of the predicted decrease that a step must bring"));
  double curvature_condition =
      declare(Option::real("curvature_condition", 0.9, {0, 1, false},
                           "Wolfe's c₂: the share of the slope that may be left; with 1, any may"));
  bool preconditioned = declare(Option::flag(
      "preconditioned", false,
      "Ask for the preconditioner's products by request, if there is no function for them"));
};

}  // namespace talweg::detail
