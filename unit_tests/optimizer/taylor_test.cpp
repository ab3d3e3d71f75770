#include <cmath>

#include "support/minimization.hpp"

namespace test {
namespace {

const std::vector<Kind> mixed{Kind::box, Kind::replicated, Kind::indexed, Kind::owned};

talweg::TaylorReport taylor_test(Minimization& run) {
  run.evaluate();
  return run.optimizer.taylor_test([&] { return run.evaluate(); });
}

TEST(RanksTaylor, PassesARightGradientInEveryLayoutAndKeepsTheBounds) {
  const Values start = random_values(24, 1);
  const Objective fenced = [&](const Values& x, Values& gradient) {
    EXPECT_THAT(x, testing::Pointwise(testing::Ge(), start));
    return rosenbrock(x, gradient);
  };
  Minimization alone({fenced, start, start}, {"method=adam", mixed, 1, true});
  Minimization spread({fenced, start, start}, {"", mixed, 3});
  const talweg::TaylorReport report = taylor_test(spread);
  EXPECT_TRUE(report.passed) << report.text();
  EXPECT_NEAR(report.order, 2, 0.05);
  EXPECT_NEAR(report.measured_slope / report.predicted_slope, 1, 1e-6);
  EXPECT_NEAR(report.predicted_slope, taylor_test(alone).predicted_slope, 1e-9);
  EXPECT_EQ(spread.point(), start);
}

TEST(RanksTaylor, FailsAGradientWithOneWrongEntryOrNone) {
  for (const double factor : {1.1, nan}) {
    const Objective sloppy = [&](const Values& x, Values& gradient) {
      const double value = rosenbrock(x, gradient);
      gradient[13] *= factor;
      return value;
    };
    Minimization run({sloppy, random_values(24, 1)}, {"", mixed, 2});
    const talweg::TaylorReport report = taylor_test(run);
    EXPECT_FALSE(report.passed);
    EXPECT_THAT(report.text(), testing::HasSubstr("does not agree"));
  }
}

TEST(RanksTaylor, WeighsTheRanksAsAStepDoes) {
  const Field x = Field::of({0.5});
  const Field g = Field::of({(rank() + 1) * 0.5});
  Optimizer optimizer(Space(), world(), "method=sgd");
  optimizer.add("x", x, g);
  optimizer.sample_weight(rank() + 2);
  EXPECT_TRUE(
      optimizer.taylor_test([&] { return (rank() + 1) * x.get()[0] * x.get()[0] / 2; }).passed);
  EXPECT_FAILS(
      optimizer.taylor_test([] { return rank() == 0 ? throw std::runtime_error("no mesh") : 1.0; }),
      internal, "no mesh");
  EXPECT_EQ(x.get(), Values{0.5});
}

using talweg::TaylorVerdict;
using testing::HasSubstr;

/// ½·1e-12·Σ (v − 2500 − i)² of 1,000 speeds at 3,000, with the gradient times `factor`.
talweg::TaylorReport test_speeds(ScalarType type, double factor, const char* options = "",
                                 double constant = 0) {
  const Objective misfit = [=](const Values& v, Values& gradient) {
    double total = 0;
    for (std::size_t i = 0; i < v.size(); ++i) {
      const double gap = v[i] - 2500 - static_cast<double>(i);
      gradient[i] = factor * 1e-12 * gap;
      total += 1e-12 * gap * gap / 2;
    }
    return type == ScalarType::float32 ? static_cast<float>(constant + total) : constant + total;
  };
  Minimization run({misfit, Values(1000, 3000)},
                   {"", {Kind::box, Kind::replicated}, 1, false, {type}});
  run.evaluate();
  return run.optimizer.taylor_test([&] { return run.evaluate(); }, options);
}

TEST(RanksTaylor, SaysHowFarOffTheSlopeIsInPhysicalUnits) {
  for (const ScalarType type : real_types) {
    for (const char* options : {"", "direction=gradient", "halvings=3"}) {
      EXPECT_TRUE(test_speeds(type, 1, options).passed) << test_speeds(type, 1, options).text();
      for (const double factor : {-1.0, 0.0, 10.0, 1.06}) {
        const talweg::TaylorReport report = test_speeds(type, factor, options);
        EXPECT_EQ(report.verdict, TaylorVerdict::failed) << report.text();
        EXPECT_NEAR(report.slope_ratio(), factor, 1e-3 * std::abs(factor));
      }
    }
  }
  EXPECT_THAT(test_speeds(ScalarType::float64, 1.06).text(), HasSubstr("6% too steep"));
  EXPECT_THAT(test_speeds(ScalarType::float64, 2).text(), HasSubstr("is 2 times"));
  EXPECT_THAT(test_speeds(ScalarType::float64, -1).text(), HasSubstr("wrong sign"));
}

TEST(RanksTaylor, IsInconclusiveWhereItResolvesNothing) {
  for (const double factor : {1, -1, 0}) {
    for (const talweg::TaylorReport& report :
         {test_speeds(ScalarType::float32, factor, "step=1e-5"),
          test_speeds(ScalarType::float32, factor, "", 100),
          test_speeds(ScalarType::float64, factor, "", 1e12)}) {
      EXPECT_EQ(report.verdict, TaylorVerdict::inconclusive) << report.text();
      EXPECT_FALSE(report.passed);
      EXPECT_THAT(report.text(), HasSubstr("inconclusive"));
    }
  }
}

TEST(Taylor, BlamesNeitherNoiseNorFailedSolvesOnTheGradient) {
  for (int seed = 0; seed < 40; ++seed) {
    const double share = std::pow(10, -2 - seed % 10);
    const Values start = random_values(6, seed);
    const Objective rough = [&](const Values& x, Values& gradient) {
      const double value =
          rosenbrock(x, gradient) * (1 + share * std::sin(1e15 * (x[0] + 2 * x[3])));
      return std::abs(x[1] / start[1] - 1) > 2e-3 ? nan : value;
    };
    Minimization run({rough, start}, {});
    const talweg::TaylorReport report = taylor_test(run);
    EXPECT_NE(report.verdict, TaylorVerdict::failed) << share << "\n" << report.text();
    EXPECT_TRUE(report.passed || share > 1e-8) << share << "\n" << report.text();
  }
}

TEST(Taylor, FitsItsStepsToEachEntryOfAnyUnit) {
  const Objective decay = [](const Values& b, Values& gradient) {
    const double fall = std::exp(-2e4 * b[1]);
    gradient = {fall, -2e4 * b[0] * fall};
    return b[0] * fall;
  };
  Minimization run({decay, {500, 1e-4}}, {});
  EXPECT_TRUE(taylor_test(run).passed) << taylor_test(run).text();
}

}  // namespace
}  // namespace test
