#pragma once

// What every solver promises. Products are answered as requests, unless a test says otherwise.

#include "support/constrained_problems.hpp"

namespace test {

/// The parameter is a solver's name, or that of a variant.
class SolverContract : public testing::TestWithParam<std::string> {
 protected:
  static std::string method() {
    return GetParam() == "lbfgs_in_float" ? "lbfgs" : GetParam() == "gcmma" ? "mma" : GetParam();
  }

  static Minimization::Setup with(Minimization::Setup setup = {}) {
    setup.options += " method=" + method();
    if (GetParam() == "lbfgs_in_float") setup.options += " history_precision=float";
    if (GetParam() == "gcmma") setup.options += " conservative=true";
    return setup;
  }

  /// For tests with many steps, which ranks that share a core would make slow.
  static Minimization::Setup alone(const std::string& options = "",
                                   ScalarType type = ScalarType::float64) {
    return with({options, {Kind::box}, 1, true, {type}});
  }

  static bool takes_constraints() { return method() == "mma" || method() == "sqp"; }
  static bool takes_gradients() { return method() != "gauss_newton"; }
  static bool takes_preconditioner() { return takes_gradients() && !takes_constraints(); }

  /// MMA has no curvature across entries, and takes thousands of steps along a curved valley.
  static bool follows_valleys() { return method() != "mma"; }

  /// A problem of that size that takes many steps, and on which some bounds hold.
  static Problem long_problem(int size) {
    return takes_constraints() ? budgets(size) : fenced_valley(size);
  }

  /// A fit adds up its objective in another order than the test does.
  static testing::Matcher<double> is_objective(double value) {
    return testing::DoubleNear(value, takes_gradients() ? 0 : 1e-13 * value);
  }
};

}  // namespace test
