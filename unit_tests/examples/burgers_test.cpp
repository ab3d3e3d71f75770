#include "common/burgers.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace {

using example::burgers_solution;

TEST(BurgersSolution, SolvesTheEquationFromItsStart) {
  const double pi = std::acos(-1.0);
  const double h = 1e-5;
  for (const double x : {-0.9, -0.3, -0.004, 0.02, 0.6}) {
    EXPECT_NEAR(burgers_solution(x, 0), -std::sin(pi * x), 1e-12);
    for (const double t : {0.1, 0.5, 1.0}) {
      const double u = burgers_solution(x, t);
      const double left = burgers_solution(x - h, t);
      const double right = burgers_solution(x + h, t);
      const double u_t = (burgers_solution(x, t + h) - burgers_solution(x, t - h)) / (2 * h);
      const double advection = u * (right - left) / (2 * h);
      const double diffusion = 0.01 / pi * (left - 2 * u + right) / (h * h);
      EXPECT_NEAR(u_t + advection, diffusion, 1e-5 * (1 + std::abs(advection)));
    }
  }
  EXPECT_NEAR(burgers_solution(1, 0.7), 0, 1e-12);
}

}  // namespace
