#include <algorithm>
#include <cmath>
#include <functional>

#include "solvers/convergence/noise.hpp"
#include "solvers/convergence/noise_table.hpp"
#include "support/field.hpp"

namespace test {
namespace {

/// The deviation that a table finds, and its evaluations.
std::pair<double, int> measured(const std::function<double(double)>& function, double spacing) {
  talweg::detail::NoiseTable table;
  int count = 0;
  table.begin({function(0)}, 0, spacing, 0.1);
  for (; table.is_open(); ++count) table.take({function(table.distance())}, {1e-15});
  return {table.deviation(0), count};
}

TEST(NoiseTable, FindsADeviationBeneathASmoothFunction) {
  for (const double size : {1e-10, 1e-6, 1e-2}) {
    Values ratios;
    int counts = 0;
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
      const Values draws = random_values(1000, seed);
      double squares = 0;
      for (const double draw : draws) squares += draw * draw;
      std::size_t next = 0;
      const auto [found, count] =
          measured([&](double t) { return std::exp(3 * t) + size * draws[next++]; }, 1e-5);
      counts += count;
      ratios.push_back(found / size / std::sqrt(squares / 1000));
    }
    std::sort(ratios.begin(), ratios.end());
    EXPECT_LT(counts, 8 * 100);
    EXPECT_NEAR(ratios[50], 1, 0.3) << size;
    EXPECT_GT(ratios[5], 0.2) << size;
    EXPECT_LT(ratios.back(), 3) << size;
  }
}

TEST(NoiseTable, ACleanFunctionTakesFourPointsAndAFailureHasNoNoise) {
  const auto [found, count] = measured([](double t) { return 1 + t + t * t; }, 1e-6);
  EXPECT_LT(found, 1e-15);
  EXPECT_EQ(count, 4);
  EXPECT_EQ(measured([](double t) { return t < 3e-6 ? t : nan; }, 1e-6).first, 0);
}

TEST(NoiseTable, TakesNoSmoothFunctionForNoiseHoweverWideItStarts) {
  for (const double rate : {10, 300, 3000}) {
    EXPECT_LT(measured([=](double t) { return std::exp(-rate * t); }, 1e-2).first, 1e-12);
    EXPECT_LT(measured([=](double t) { return std::log1p(rate * t); }, 1e-2).first, 1e-12);
  }
}

TEST(NoiseTable, WidensUntilPrintedDigitsShow) {
  const auto printed = [](double t) { return std::round(1e4 * std::exp(0.3 + t)) / 1e4; };
  EXPECT_NEAR(measured(printed, 1e-8).first, 1e-4 / std::sqrt(12.0), 2e-5);
}

TEST(Noise, AMeasurementReplacesTheGuessAndFadesWithTheObjective) {
  talweg::detail::Noise noise;
  noise.reserve(1);
  noise.rounding[0] = 1e-15;
  noise.guess[0] = 1e-2;
  noise.follow(1, 1);
  EXPECT_TRUE(noise.is_unconfirmed());
  EXPECT_TRUE(noise.measure([](std::int64_t) { return 1e-6; }));
  EXPECT_FALSE(noise.is_unconfirmed());
  const double at_first = noise(0);
  EXPECT_LT(at_first, 1e-5);
  noise.follow(0.01, 0.01);
  EXPECT_TRUE(noise.is_unconfirmed());
  EXPECT_DOUBLE_EQ(noise(0), at_first / 100);
}

}  // namespace
}  // namespace test
