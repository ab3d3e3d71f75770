#pragma once

// Test problems with constraints.

#include "support/problems.hpp"

namespace test {

/// lower ≤ coefficients·x ≤ upper, given as a function unless `is_linear`.
Limit sum_within(const std::string& name, const Values& coefficients, double lower, double upper,
                 bool is_linear = false);

/// |x − centre|² ≤ radius².
Limit ball(const std::string& name, const Values& centre, double radius);

/// Svanberg's point nearest to the origin within two balls.
Problem two_balls();
inline const Values two_balls_answer{2.01751859, 1.78001144, 1.23750715};

/// His lightest cantilever of five parts, whose answer has a closed form.
Problem cantilever();
Values cantilever_answer();

/// A sum of reciprocals within bounds, from an infeasible start. A linear budget, a nonlinear one
/// and a range hold at the answer, and a fourth constraint does not. One entry is frozen.
Problem budgets(int size);

/// in_units, with constraint k multiplied by factor^(k + 1) too.
Problem all_in_units(const Problem& problem, double objective, double factor, double unit,
                     double constant = 0);

}  // namespace test
