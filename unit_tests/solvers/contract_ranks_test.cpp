// The contract: layouts, checkpoints, collectives and waits.

#include <cmath>

#include "solvers/contract.hpp"
#include "support/device.hpp"
#include "support/mpi_calls.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using talweg::Request;

Problem preconditioned(Problem problem) {
  problem.preconditioner = [](const Values& r) {
    Values smooth = times(r, 1e-3);
    for (std::size_t i = 0; i + 1 < r.size(); ++i) {
      smooth[i] += 2e-4 * r[i + 1];
      smooth[i + 1] += 2e-4 * r[i];
    }
    return smooth;
  };
  return problem;
}

TEST_P(SolverContract, EveryLayoutGivesTheOneRankBitsByRequestsOrByFunctions) {
  if (!takes_preconditioner()) GTEST_SKIP();
  Problem weighted = fenced_valley(48);
  for (int i = 0; i < 48; ++i) weighted.weights.push_back(1 + i % 3);
  for (const Problem& problem : {weighted, preconditioned(weighted)}) {
    const std::string options =
        std::string("reproducible=true max_evaluations=12 preconditioned=") +
        (problem.preconditioner ? "true" : "false");
    Minimization one_rank(problem, with({options, every_kind, 1, true}));
    one_rank.run();
    for (const std::uint64_t split : {2, 3}) {
      Minimization spread(
          problem, with({options + (split == 2 ? " shard_state=true" : ""), every_kind, split}));
      if ((split == 2) == static_cast<bool>(problem.preconditioner)) spread.give_functions();
      EXPECT_EQ(spread.run().products, one_rank.report.products);
      EXPECT_EQ(spread.point(), one_rank.point());
      for (const Field& field : spread.values) EXPECT_TRUE(field.gaps_untouched());
    }
  }
}

TEST_P(SolverContract, EveryLayoutOfConstraintsGivesTheOneRankBits) {
  if (!takes_constraints()) GTEST_SKIP();
  const std::string options = "reproducible=true max_evaluations=8";
  const std::vector types{ScalarType::float64, ScalarType::float64, ScalarType::float32};
  // Each parameter is longer than a block of entries.
  Minimization one_rank(budgets(1200), with({options, every_kind, 1, true, types}));
  one_rank.run();
  for (const std::uint64_t split : {2, 3}) {
    Minimization spread(budgets(1200), with({options + (split == 2 ? " shard_state=true" : ""),
                                             every_kind, split, false, types}));
    EXPECT_EQ(spread.run().optimality, one_rank.report.optimality);
    EXPECT_EQ(spread.point(), one_rank.point());
    for (const Field& field : spread.values) EXPECT_TRUE(field.gaps_untouched());
  }
}

#ifdef TALWEG_ENABLE_HDF5
TEST_P(SolverContract, ResumesBitForBitAfterEveryStepOnAnyRanks) {
  if (!takes_preconditioner()) GTEST_SKIP();
  const Folder folder;
  for (const Problem& problem : {fenced_valley(12), preconditioned(fenced_valley(12))}) {
    const std::string options = std::string("reproducible=true preconditioned=") +
                                (problem.preconditioner ? "true" : "false");
    constexpr int steps = 30;
    Minimization straight(problem, with({options, every_kind}));
    for (int step = 0; step < steps; ++step) {
      const bool is_alone = step % 3 == 0;
      straight.optimizer.save(folder / "last.h5");
      Minimization resumed(problem, with({options + (step % 3 == 1 ? " shard_state=true" : ""),
                                          every_kind, 2, is_alone}));
      resumed.optimizer.load(folder / "last.h5");
      ASSERT_EQ(resumed.optimizer.request(), straight.optimizer.request());
      barrier();
      straight.step();
      Minimization reference(problem, with({options, every_kind, 1, true}));
      EXPECT_EQ(resumed.run(step + 6).iterations, reference.run(step + 6).iterations);
      EXPECT_EQ(resumed.point(), reference.point()) << step;
    }
  }
}

TEST_P(SolverContract, ResumesBitForBitWithConstraintsOnAnyRanks) {
  if (!takes_constraints()) GTEST_SKIP();
  const Folder folder;
  Problem infeasible = budgets(12);
  infeasible.constraints[0].upper = 0.2;
  for (const Problem& problem : {budgets(12), infeasible}) {
    Minimization straight(problem, with({"reproducible=true", every_kind}));
    for (int step = 0; step < 15 && straight.report.running(); ++step) {
      straight.optimizer.save(folder / "last.h5");
      const std::string sharding = step % 3 == 1 ? " shard_state=true" : "";
      Minimization resumed(problem,
                           with({"reproducible=true" + sharding, every_kind, 2, step % 3 == 0}));
      resumed.optimizer.load(folder / "last.h5");
      ASSERT_EQ(resumed.optimizer.request(), straight.optimizer.request());
      barrier();
      EXPECT_EQ(resumed.step().ending, straight.step().ending);
      ASSERT_EQ(resumed.point(), straight.point()) << step;
    }
  }
}

TEST_P(SolverContract, ResumesBitForBitThroughItsEnding) {
  const Folder folder;
  const std::string path = folder / std::to_string(rank());
  Problem stiff = squares({1e8, 1, 1}, {1, 2, 3}, {3, 0, 0});
  Problem apart = two_balls();
  apart.constraints[0].upper = 0.01;
  std::vector<std::pair<Problem, std::string>> runs;
  if (follows_valleys()) runs.emplace_back(in_units(valley_from({0, 0}), 1, 3, 1), "");
  if (takes_constraints()) {
    stiff.constraints = {ball("ball", {0, 0, 0}, 9)};
    for (const Problem& problem : {cantilever(), stiff, apart})
      runs.emplace_back(problem, "max_evaluations=40");
  }
  for (const auto& [problem, options] : runs) {
    Minimization straight(problem, alone(options));
    while (straight.report.running()) {
      Minimization resumed(problem, alone(options));
      if (straight.report.step > 0) resumed.optimizer.load(path);
      ASSERT_EQ(resumed.step().ending, straight.step().ending);
      ASSERT_EQ(resumed.point(), straight.point());
      resumed.optimizer.save(path);
    }
  }
}
#endif

/// Answers the request, and returns the call that takes the step.
auto answered(Minimization& run) {
  const bool multiplies = run.optimizer.request() == Request::product;
  if (multiplies) run.multiply(Request::product, run.optimizer.request_arrays());
  const double value = multiplies ? 0 : run.evaluate();
  run.give_constraints();
  return [&run, multiplies, value] { multiplies ? run.optimizer.step() : run.take(value); };
}

TEST_P(SolverContract, AStepWaitsAFewTimesAndDownloadsAFewNumbersAtAnySize) {
  SKIP_ON_THE_HOST();
  const std::map<std::string, int> most_waits{
      {"lbfgs", 6}, {"newton", 9}, {"gauss_newton", 24}, {"mma", 25}, {"sqp", 25}};
  const int large = !takes_gradients() ? 60 : takes_constraints() ? 9000 : 40000;
  for (const auto& [size, options] :
       {std::pair{24, ""}, std::pair{24, "scale=3"}, std::pair{large, ""}}) {
    Minimization::Setup setup = alone(options);
    if (takes_preconditioner()) {
      setup.kinds = {Kind::box, Kind::indexed};
      setup.types = {ScalarType::float64, ScalarType::float32};
    }
    Minimization run(long_problem(size), setup);
    for (run.run(takes_constraints() ? 2 : 4);
         run.optimizer.step_count() < (takes_constraints() ? 6 : 16);) {
      const DeviceCounts counts = DeviceCounts::of(answered(run));
      EXPECT_LE(counts.waits, most_waits.at(method())) << size << " " << options;
      EXPECT_LE(counts.bytes_down, takes_preconditioner() ? 1000 : 20000);
    }
  }
}

TEST_P(SolverContract, ASteadyStepAllocatesNothingAndMakesFewCollectives) {
  const int large = !takes_gradients() ? 60 : takes_constraints() ? 9000 : 2400;
  for (const int size : {24, large}) {
    Minimization run(long_problem(size), with({"", {Kind::box, Kind::indexed}}));
    for (run.run(takes_constraints() ? 2 : 6);
         run.optimizer.step_count() < (takes_constraints() ? 11 : 24);) {
      const auto step = answered(run);
      if (run.optimizer.step_count() % 3 == 0 && copies_allocate_nothing() && takes_gradients()) {
        EXPECT_EQ(heap_allocations(step), 0);
#ifdef TALWEG_ENABLE_MPI
      } else if (run.optimizer.step_count() % 3 == 1) {
        EXPECT_LE(mpi_calls(step).calls["Allreduce"], takes_constraints() ? 30 : 12);
#endif
      } else {
        const KokkosCalls calls = kokkos_calls(step);
        EXPECT_THAT(calls.allocations, testing::IsEmpty());
        EXPECT_TRUE(!takes_preconditioner() || calls.fences.size() <= 80U);
      }
    }
  }
}

}  // namespace
}  // namespace test
