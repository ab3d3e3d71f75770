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

}  // namespace
}  // namespace test
