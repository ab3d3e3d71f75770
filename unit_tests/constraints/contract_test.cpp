// What every solver promises, on problems with constraints.

#include <cmath>

#include "support/constrained_problems.hpp"
#include "support/device.hpp"
#include "support/mpi_calls.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using talweg::Cause;
using talweg::Ending;
using talweg::Status;
using testing::HasSubstr;
using testing::Not;
using testing::Pointwise;

class ConstrainedContract : public testing::TestWithParam<std::string> {
 protected:
  static Minimization::Setup with(Minimization::Setup setup = {}) {
    setup.options +=
        GetParam() == "gcmma" ? " method=mma conservative=true" : " method=" + GetParam();
    return setup;
  }

  /// For tests with many steps, which ranks that share a core would make slow.
  static Minimization::Setup alone(const std::string& options = "",
                                   ScalarType type = ScalarType::float64) {
    return with({options, {Kind::box}, 1, true, {type}});
  }
};

TEST_P(ConstrainedContract, NoUnitChangesTheVerdictOrTheAnswer) {
  Problem from_zeros = two_balls();
  from_zeros.start = Values(3);
  from_zeros.lower = from_zeros.upper = {};
  Problem from_far_outside = cantilever();
  from_far_outside.start = Values(5, 1);
  for (const auto& [problem, answer] :
       std::vector<std::pair<Problem, Values>>{{two_balls(), two_balls_answer},
                                               {from_zeros, two_balls_answer},
                                               {cantilever(), cantilever_answer()},
                                               {from_far_outside, cantilever_answer()}}) {
    for (const auto& [objective, factor, unit, constant] :
         std::vector<std::array<double, 4>>{{1, 1, 1, 0},
                                            {1e-20, 1e9, 1e6, 0},
                                            {1e20, 1e-10, 1e-9, -3},
                                            {1, 1, 1e20, 1e8},
                                            {1, 1, 1e-20, 0}}) {
      Minimization run(all_in_units(problem, objective, factor, unit, constant), alone());
      EXPECT_EQ(run.run().status, Status::converged) << objective << " " << unit;
      EXPECT_THAT(times(run.point(), 1 / unit), near(answer, 2e-5));
      EXPECT_LT(run.report.evaluations, 50);
    }
  }
}

TEST_P(ConstrainedContract, TheReportedMultipliersBalanceTheGradients) {
  for (const double sign : {1, -1}) {
    const Problem problem = all_in_units(budgets(24), sign * 1e-6, 1e3, 1);
    Minimization run(problem, with({sign < 0 ? "maximize=true" : "", every_kind, 2}));
    ASSERT_EQ(run.run().status, Status::converged);
    const Values x = run.point();
    Values sum(24);
    EXPECT_EQ(problem.objective(x, sum), run.report.objective);
    double largest = 0;
    for (const Limit& limit : problem.constraints) {
      const talweg::ConstraintReport& reported = run.report.constraints[limit.name];
      Values gradient(24);
      EXPECT_NEAR(reported.value / limit.function(x, gradient), 1, 1e-14);
      EXPECT_TRUE(reported.is_met);
      EXPECT_LE(reported.violation, 1e-7 * limit.upper);
      largest = std::max(largest, reported.violation);
      for (std::size_t i = 0; i < 24; ++i) sum[i] += reported.multiplier * gradient[i];
    }
    for (std::size_t i = 0; i < 24; ++i) {
      const double push = x[i] == problem.lower[i] ? std::min(sign * sum[i], 0.0) : sign * sum[i];
      EXPECT_NEAR(x[i] == problem.upper[i] ? std::max(push, 0.0) : push, 0, 1e-10) << i;
    }
    EXPECT_GT(sign * run.report.constraints["budget"].multiplier, 0);
    EXPECT_LT(sign * run.report.constraints["range"].multiplier, 0);
    EXPECT_EQ(run.report.constraints["slack"].multiplier, 0);
    EXPECT_EQ(run.report.violation, largest);
    EXPECT_LT(run.report.optimality, 1e-5);
  }
}

TEST_P(ConstrainedContract, FindsAMinimumThatNoConstraintHolds) {
  for (const ScalarType type : real_types) {
    Problem problem = speeds();
    problem.lower = Values(20, 1500);
    problem.upper = Values(20, 6000);
    problem.constraints = {sum_within("mean", Values(20, 0.05), -inf, 5900)};
    Minimization run(problem, alone("", type));
    EXPECT_EQ(run.run().status, Status::converged);
    EXPECT_THAT(run.point(), near(true_speeds(), type == ScalarType::float32 ? 0.5 : 1e-3));
    problem.start = run.point();
    Minimization again(problem, alone("", type));
    EXPECT_EQ(again.run().status, Status::converged);
    EXPECT_LT(again.report.evaluations, 40);
  }
}

TEST_P(ConstrainedContract, AStiffEntryDoesNotEndItForTheSoftOnes) {
  for (const double stiffness : {1e4, 1e8, 1e12}) {
    for (const ScalarType type : real_types) {
      Problem problem = squares({stiffness, 1, 1}, {1, 2, 3}, {3, 1, 1});
      problem.constraints = {sum_within("sum", {0, 1, 1}, -inf, 4)};
      Minimization run(problem, alone("max_evaluations=300", type));
      if (run.run().status == Status::converged || stiffness == 1e4) {
        EXPECT_THAT(run.point(), near({1, 1.5, 2.5}, 1e-3)) << stiffness;
      }
    }
  }
}

TEST_P(ConstrainedContract, NoTrialLeavesTheBoundsOrGoesBeyondMaxStep) {
  for (const ScalarType type : real_types) {
    Recorded recorded(budgets(24), with({"max_step=0.05", every_kind, 3, false, {type}}));
    Minimization& run = recorded.run;
    Values accepted = run.point();
    while (run.step().running()) {
      if (run.report.accepted) accepted = recorded.points.back();
      ASSERT_THAT(run.point(), Pointwise(testing::Ge(), run.problem.lower));
      ASSERT_THAT(run.point(), Pointwise(testing::Le(), run.problem.upper));
      ASSERT_LE(longest_move(accepted, run.point(), 0, 24), 0.05);
    }
    EXPECT_EQ(run.report.status, Status::converged);
  }
}

TEST_P(ConstrainedContract, TheFirstTrialKeepsToFirstStepAndTheScale) {
  for (const auto& [options, most] : std::vector<std::pair<std::string, double>>{
           {"first_step=0.01", 0.05}, {"first_step=0.1 scale=0.2", 0.02}}) {
    Minimization run(two_balls(), with({options}));
    run.step();
    const double move = longest_move(run.problem.start, run.point(), 0, 3);
    EXPECT_LE(move, most * (1 + 1e-12));
    EXPECT_GT(move, most / 2);
  }
}

TEST_P(ConstrainedContract, BacksOffWhereAnyPartOfTheEvaluationFails) {
  for (int part = 0; part < 4; ++part) {
    Problem problem = two_balls();
    Objective& fragile = part < 2 ? problem.objective : problem.constraints[1].function;
    int calls = 0;
    fragile = [&calls, part, sound = fragile](const Values& x, Values& gradient) {
      const double value = sound(x, gradient);
      if (++calls != 3 && calls != 4) return value;
      gradient[1] = part % 2 == 1 ? inf : gradient[1];
      return part % 2 == 1 ? value : nan;
    };
    Minimization run(problem, with());
    EXPECT_EQ(run.run().status, Status::converged) << part;
    EXPECT_THAT(run.point(), near(two_balls_answer, 2e-5));
  }
  Problem walled = two_balls();
  walled.objective = [sound = walled.objective](const Values& x, Values& gradient) {
    return x[0] > 3 ? sound(x, gradient) : nan;
  };
  Minimization stuck(walled, alone());
  EXPECT_EQ(stuck.run().cause, Cause::failed_evaluations);
  EXPECT_GT(stuck.point()[0], 3);
}

TEST_P(ConstrainedContract, AWrongGradientIsNotConvergenceAndNoiseIs) {
  Problem misled = two_balls();
  misled.objective = [sound = misled.objective](const Values& x, Values& gradient) {
    return -sound(x, gradient);
  };
  EXPECT_EQ(Minimization(misled, alone()).run().cause, Cause::wrong_gradient);

  Problem noisy = two_balls();
  for (Objective* function : {&noisy.objective, &noisy.constraints[0].function}) {
    *function = [sound = *function](const Values& x, Values& gradient) {
      return sound(x, gradient) * (1 + 1e-10 * std::sin(1e14 * x[0]));
    };
  }
  Minimization run(noisy, alone());
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_THAT(run.point(), near(two_balls_answer, 2e-5));
}

TEST_P(ConstrainedContract, AnInfeasibleProblemEndsByNamingItsConstraints) {
  Problem apart = two_balls();
  apart.constraints = {ball("first", {5, 2, 1}, 1), ball("second", {3, 4, 3}, 1),
                       sum_within("harmless", {1, 1, 1}, -inf, 100)};
  Problem outside_the_box = two_balls();
  outside_the_box.constraints = {sum_within("first", {1, 1, 1}, 15.001, inf, true)};
  Problem never_negative = two_balls();
  never_negative.constraints = {ball("first", {1, 1, 1}, 0)};
  never_negative.constraints[0].upper = -1;
  for (const Problem& problem : {apart, outside_the_box, never_negative}) {
    for (const double factor : {1.0, 1e-9}) {
      Minimization run(all_in_units(problem, 1e5, factor, 1 / factor), alone());
      EXPECT_EQ(run.run().ending, Ending::infeasible);
      EXPECT_EQ(run.report.status, Status::stopped);
      EXPECT_LT(run.report.evaluations, 100);
      EXPECT_THAT(run.report.text(), HasSubstr("\"first\" by"));
      EXPECT_THAT(run.report.text(), Not(HasSubstr("harmless")));
      EXPECT_EQ(run.report.objective, run.evaluate());
    }
  }
}

TEST_P(ConstrainedContract, AConflictInAVeryWideBoxIsNotTakenForNoise) {
  const Objective sag = [](const Values& x, Values& gradient) {
    double sum = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double term = 1e-9 * std::pow(3, i) / x[i];
      gradient[i] = -term / x[i];
      sum += term;
    }
    return sum;
  };
  for (const double material : {2e-4, 1e-3, 1.9e-3}) {  // the sag needs 1.954e-3
    Problem bars{sum_within("", {1, 2, 3, 4, 5, 6, 7}, 0, 0).function, Values(7, 5e-5),
                 Values(7, 1e-7), Values(7, 0.1)};
    bars.constraints = {{"sag", sag, -inf, 2e-3},
                        sum_within("material", Values(7, 1), -inf, material, true)};
    EXPECT_EQ(Minimization(bars, alone()).run().ending, Ending::infeasible) << material;
  }
}

TEST_P(ConstrainedContract, CarriesOnOnceItsLimitsHaveChanged) {
  Problem problem = two_balls();
  problem.constraints[0].upper = 0.01;
  Minimization run(problem, alone());
  ASSERT_EQ(run.run().ending, Ending::infeasible);
  run.optimizer.constraint("first").bounds(-inf, 16);
  ASSERT_EQ(run.run().status, Status::converged);
  run.optimizer.constraint("first").bounds(-inf, 9);
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_THAT(run.point(), near(two_balls_answer, 2e-5));
}

TEST_P(ConstrainedContract, BoundsMayTightenAtAnyStep) {
  for (int before = 1; before < 6; ++before) {
    Minimization run(cantilever(), alone());
    run.run(before);
    run.optimizer.parameter("p0").bounds(4.5, 5.25);
    EXPECT_EQ(run.run().status, Status::converged);
    EXPECT_EQ(run.point()[0], 5.25);
    EXPECT_EQ(run.point()[4], 4.5);
    EXPECT_NEAR(run.report.constraints["deflection"].value, 1, 1e-6);
  }
}

TEST_P(ConstrainedContract, AnUnboundedProblemSaysSo) {
  Problem ramp{sum_within("", {-1, 0}, 0, 0).function, {1, 2}};
  ramp.constraints = {sum_within("order", {1, -1}, -inf, 0)};
  for (const ScalarType type : real_types)
    EXPECT_EQ(Minimization(ramp, alone("max_evaluations=100", type)).run().ending,
              Ending::unbounded);
  EXPECT_EQ(Minimization(ramp, alone("max_evaluations=700 max_step=1")).run().ending,
            Ending::unbounded);
}

TEST_P(ConstrainedContract, AnyBudgetLeavesThePointThatItReports) {
  for (int budget = 1; budget <= 9; ++budget) {
    Minimization run(cantilever(), alone("max_evaluations=" + std::to_string(budget)));
    EXPECT_EQ(run.run().ending, Ending::max_evaluations);
    EXPECT_EQ(run.report.evaluations, budget);
    EXPECT_EQ(run.report.objective, run.evaluate());
    Values gradient(5);
    EXPECT_EQ(run.report.constraints["deflection"].value,
              run.problem.constraints[0].function(run.point(), gradient));
  }
}

TEST_P(ConstrainedContract, EveryLayoutGivesTheOneRankBits) {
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
TEST_P(ConstrainedContract, ResumesBitForBitAfterEveryStepOnAnyRanks) {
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

TEST_P(ConstrainedContract, ResumesBitForBitThroughItsEnding) {
  const Folder folder;
  Problem stiff = squares({1e8, 1, 1}, {1, 2, 3}, {3, 0, 0});
  stiff.constraints = {ball("ball", {0, 0, 0}, 9)};
  Problem apart = two_balls();
  apart.constraints[0].upper = 0.01;
  for (const Problem& problem : {cantilever(), stiff, apart}) {
    Minimization straight(problem, alone("max_evaluations=40"));
    const std::string path = folder / std::to_string(rank());
    while (straight.report.running()) {
      Minimization resumed(problem, alone("max_evaluations=40"));
      if (straight.report.step > 0) resumed.optimizer.load(path);
      ASSERT_EQ(resumed.step().ending, straight.step().ending);
      ASSERT_EQ(resumed.point(), straight.point());
      resumed.optimizer.save(path);
    }
  }
}
#endif

TEST_P(ConstrainedContract, ASteadyStepAllocatesNothingAndMakesFewCollectives) {
  for (const int size : {24, 9000}) {
    Minimization run(budgets(size), with({"", {Kind::box, Kind::indexed}}));
    for (run.run(2); run.optimizer.step_count() < 11;) {
      const double value = run.evaluate();
      run.give_constraints();
      const auto step = [&] { run.report = run.optimizer.step(value); };
      if (run.optimizer.step_count() % 3 == 0 && copies_allocate_nothing()) {
        EXPECT_EQ(heap_allocations(step), 0);
#ifdef TALWEG_ENABLE_MPI
      } else if (run.optimizer.step_count() % 3 == 1) {
        EXPECT_LE(mpi_calls(step).calls["Allreduce"], 30);
#endif
      } else {
        EXPECT_THAT(kokkos_calls(step).allocations, testing::IsEmpty());
      }
    }
  }
}

TEST_P(ConstrainedContract, AStepWaitsAFewTimesAndDownloadsOnlySums) {
  SKIP_ON_THE_HOST();
  for (const int size : {24, 9000}) {
    Minimization run(budgets(size), alone());
    for (run.run(2); run.optimizer.step_count() < 6;) {
      const double value = run.evaluate();
      run.give_constraints();
      const DeviceCounts counts = DeviceCounts::of([&] { run.optimizer.step(value); });
      EXPECT_LE(counts.waits, 25);
      EXPECT_LE(counts.bytes_down, 20000);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ranks, ConstrainedContract, testing::Values("mma", "gcmma", "sqp"),
                         [](const auto& method) { return method.param; });

}  // namespace
}  // namespace test
