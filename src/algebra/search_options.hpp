#pragma once

#include "core/settings.hpp"

namespace talweg::detail {

/// The options that L-BFGS has for its whole optimizer. lbfgs.cpp says what each means.
struct SearchOptions {
  explicit SearchOptions(const Settings& s)
      : maximize(s.flag("maximize")),
        step_tolerance(s.real("step_tolerance")),
        gradient_tolerance(s.real("gradient_tolerance")),
        objective_tolerance(s.real("objective_tolerance")),
        gradient_share(s.real("gradient_share")),
        objective_share(s.real("objective_share")),
        max_evaluations(s.integer("max_evaluations")),
        first_step(s.real("first_step")),
        max_line_search(s.integer("max_line_search")),
        sufficient_decrease(s.real("sufficient_decrease")),
        curvature_condition(s.real("curvature_condition")),
        noise(s.real("noise")) {}

  bool maximize;
  double step_tolerance, gradient_tolerance, objective_tolerance, gradient_share, objective_share;
  std::int64_t max_evaluations;
  double first_step;
  std::int64_t max_line_search;
  double sufficient_decrease, curvature_condition, noise;
};

}  // namespace talweg::detail
