// The contract, for entries that a solver takes by their logarithms.

#include <cmath>

#include "solvers/contract.hpp"

namespace test {
namespace {

/// Each entry is best at its own power of ten, and one is held by its bound.
Problem decades(double unit) {
  constexpr int size = 12;
  const auto best = [=](std::int64_t i) {
    return unit * std::pow(10.0, static_cast<double>(i) - 8);
  };
  Problem problem;
  problem.rows = size;
  problem.row = [=](const Values& x, std::int64_t i, Values& derivatives) {
    EXPECT_GT(x[i], 0);
    derivatives.assign(size, 0);
    derivatives[i] = 1 / (2 * std::sqrt(x[i] * best(i)));
    return std::sqrt(x[i] / best(i)) - 1;
  };
  problem.objective = [row = problem.row](const Values& x, Values& gradient) {
    double sum = 0;
    Values derivatives;
    for (int i = 0; i < size; ++i) {
      const double residual = row(x, i, derivatives);
      gradient[i] = residual * derivatives[i];
      sum += residual * residual / 2;
    }
    return sum;
  };
  problem.hessian = [=](const Values& x, Values direction) {
    for (int i = 0; i < size; ++i) direction[i] /= 4 * x[i] * best(i);
    return direction;
  };
  for (int i = 0; i < size; ++i) {
    problem.start.push_back(best(i) * (i % 2 == 0 ? 30 : 0.1));
    problem.lower.push_back(i == 4 ? 3 * best(i) : 0);
    problem.upper.push_back(inf);
  }
  return problem;
}

TEST_P(SolverContract, TakesLogarithmsInAnyLayoutAndUnit) {
  for (const double unit : {1.0, 1e-30}) {
    const Problem problem = decades(unit);
    const std::string sharding = unit < 1 && takes_gradients() ? " shard_state=true" : "";
    Minimization run(problem, with({"transform=log" + sharding, every_kind, 2}));
    EXPECT_EQ(run.run().status, talweg::Status::converged) << run.report.text();
    const Values found = run.point();
    EXPECT_EQ(found[4], problem.lower[4]);
    for (int i = 0; i < 12; ++i)
      EXPECT_NEAR(found[i] / (unit * std::pow(10.0, i - 8)), i == 4 ? 3 : 1, 1e-4);
    for (const Field& field : run.values) EXPECT_TRUE(field.gaps_untouched());
  }
}

TEST_P(SolverContract, RefusesTheLogarithmOfAStartThatHasNone) {
  Problem problem = decades(1);
  problem.row = [](const Values&, std::int64_t, Values& derivatives) { return derivatives[0]; };
  problem.objective = [](const Values&, Values&) { return 1.0; };
  problem.start[3] = 0;
  Minimization run(problem, with({"transform=log", every_kind}));
  EXPECT_FAILS(run.step(), invalid_argument, "must start above 0");
  EXPECT_EQ(run.point(), problem.start);
}

TEST_P(SolverContract, EndsAtATargetMisfit) {
  Minimization run(decades(1), with({"transform=log target_misfit=2"}));
  EXPECT_EQ(run.run().ending, talweg::Ending::target_misfit);
  EXPECT_LE(run.report.objective, takes_gradients() ? 2 : 1);
}

#ifdef TALWEG_ENABLE_HDF5
TEST_P(SolverContract, ResumesLogarithmsBitForBitAndStoresTheCallersUnits) {
  const Folder folder;
  const Minimization::Setup setup = with({"transform=log reproducible=true", every_kind});
  Minimization straight(decades(1), setup);
  for (int step = 0; step < 8; ++step) {
    straight.optimizer.save(folder / "last.h5");
    Minimization resumed(decades(1), setup);
    resumed.optimizer.load(folder / "last.h5");
    resumed.step();
    straight.step();
    ASSERT_EQ(resumed.point(), straight.point());
  }
  straight.optimizer.save(folder / "last.h5");
  straight.optimizer.restore_best();
  Minimization plain(decades(1), with({"reproducible=true", every_kind}));
  EXPECT_FAILS(plain.optimizer.load(folder / "last.h5"), checkpoint_mismatch, "transform");
  plain.optimizer.load_parameters(folder / "last.h5");
  Values unused(12);
  EXPECT_THAT(plain.problem.objective(plain.point(), unused),
              testing::DoubleNear(straight.report.best_objective, 1e-12));
}
#endif

}  // namespace
}  // namespace test
