#include "solvers/search/line_search.hpp"

#include <cmath>
#include <functional>

#include "support/field.hpp"

namespace test {
namespace {

using talweg::detail::LineSearch;
using Curve = std::function<double(double)>;

/// Searches along a curve that starts at 0, and returns the last decision.
LineSearch::Decision search(LineSearch& line, const Curve& value, const Curve& slope,
                            double longest = inf, double noise = 0) {
  using Decision = LineSearch::Decision;
  line.begin(slope(0), longest);
  while (true) {
    const double t = line.step;
    const Decision decision =
        line.judge({value(t), slope(t), t * slope(0), t * (slope(0) + slope(t)) / 2},
                   {1e-4, 0.9, 30, noise, noise});
    if (decision != Decision::try_again && decision != Decision::keep_and_retry) return decision;
  }
}

TEST(LineSearch, MeetsTheWolfeConditionsAtAnyScale) {
  for (const double power : {2, 4}) {
    for (const double best : {1e-9, 1e-3, 0.4, 1.0, 30.0, 1e8}) {
      const Curve value = [=](double t) { return std::pow(1 - t / best, power) - 1; };
      const Curve slope = [=](double t) {
        return -power / best * std::pow(1 - t / best, power - 1);
      };
      LineSearch line;
      ASSERT_EQ(search(line, value, slope), LineSearch::Decision::accept);
      EXPECT_LE(value(line.step), 1e-4 * line.step * slope(0));
      EXPECT_LE(std::abs(slope(line.step)), -0.9 * slope(0));
      EXPECT_LE(line.trials, best == 1 ? 1 : 8) << power << " " << best;
    }
  }
}

TEST(LineSearch, StopsAtTheLongestStepAndBeforeAFailure) {
  const Curve falling = [](double t) { return -t; };
  const Curve slope = [](double) { return -1.0; };
  LineSearch line;
  EXPECT_EQ(search(line, falling, slope, 50), LineSearch::Decision::accept);
  EXPECT_EQ(line.step, 50);
  EXPECT_TRUE(line.is_capped());

  const Curve fragile = [](double t) { return t < 0.01 ? -t : nan; };
  EXPECT_EQ(search(line, fragile, slope), LineSearch::Decision::accept);
  EXPECT_LT(line.step, 0.01);
  EXPECT_TRUE(line.is_blocked());
}

TEST(LineSearch, TheSlopesDecideOnlyWithinTheNoise) {
  const Curve rising = [](double t) { return 1e-6 * t; };
  const Curve slope = [](double t) { return 1e-6 * (t - 1); };
  LineSearch line;
  EXPECT_EQ(search(line, rising, slope, inf, 1e-5), LineSearch::Decision::accept);
  EXPECT_EQ(line.trials, 1);
  EXPECT_EQ(search(line, rising, slope), LineSearch::Decision::give_up);
}

}  // namespace
}  // namespace test
