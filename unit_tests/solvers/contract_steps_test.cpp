// The contract: where trials go, and what a run leaves behind.

#include <cmath>

#include "solvers/contract.hpp"
#include "support/methods.hpp"

namespace test {
namespace {

using talweg::Cause;
using talweg::Ending;
using talweg::Request;
using talweg::Status;
using testing::Pointwise;

TEST_P(SolverContract, TheFirstTrialIsAShareOfTheSizeTheBoxOrTheScale) {
  if (!follows_valleys()) GTEST_SKIP();
  const auto first_move = [](const Problem& problem, const std::string& options) {
    Minimization run(problem, with({options}));
    while (run.step().request == Request::product) {
    }
    return longest_move(problem.start, run.point(), 0, 20);
  };
  const Problem far = squares(sequence(20, [](double i) { return 5e-13 * (1 + i); }),
                              times(true_speeds(), 2), Values(20, 3500));
  Problem boxed = far;
  boxed.lower = Values(20, 3200);
  boxed.upper = Values(20, 3800);
  EXPECT_NEAR(first_move(far, ""), 350, 1e-9);
  EXPECT_NEAR(first_move(far, "first_step=0.01"), 35, 1e-9);
  EXPECT_NEAR(first_move(far, "scale=200"), 20, 1e-9);
  EXPECT_NEAR(first_move(boxed, ""), 60, 1e-9);
}

TEST_P(SolverContract, TheFirstTrialKeepsToFirstStepAndTheScale) {
  if (!takes_constraints()) GTEST_SKIP();
  for (const auto& [options, most] : std::vector<std::pair<std::string, double>>{
           {"first_step=0.01", 0.05}, {"first_step=0.1 scale=0.2", 0.02}}) {
    Minimization run(two_balls(), with({options}));
    run.step();
    const double move = longest_move(run.problem.start, run.point(), 0, 3);
    EXPECT_LE(move, most * (1 + 1e-12));
    EXPECT_GT(move, most / 2);
  }
}

TEST_P(SolverContract, EveryTrialPointIsFeasible) {
  for (std::uint64_t seed = rank(); seed < 600; seed += ranks()) {
    const auto size = static_cast<int>(1 + seed % 5);
    const Values target = random_values(size, seed + 5000);
    Problem problem =
        squares(sequence(size, [](double i) { return i + 1; }), target, random_values(size, seed));
    problem.lower = times(random_values(size, seed + 1000), 1 / 3.0);
    problem.upper = random_values(size, seed + 2000);
    Values expected;
    for (int i = 0; i < size; ++i) {
      problem.upper[i] =
          problem.lower[i] + ((seed + i) % 4 == 0 ? 0 : std::abs(problem.upper[i]) / 1.1);
      expected.push_back(std::clamp(target[i], problem.lower[i], problem.upper[i]));
    }
    Minimization run(problem, alone());
    do {
      run.step();
      ASSERT_THAT(run.point(), Pointwise(testing::Ge(), problem.lower)) << seed;
      ASSERT_THAT(run.point(), Pointwise(testing::Le(), problem.upper)) << seed;
    } while (run.report.running());
    ASSERT_EQ(run.report.status, Status::converged) << seed;
    ASSERT_THAT(run.point(), near(expected, 1e-5)) << seed;
  }
}

TEST_P(SolverContract, NoTrialGoesBeyondItsParametersMaxStep) {
  if (!takes_gradients()) GTEST_SKIP();
  const Values limits{50, 0.1, 1e-6};
  for (const ScalarType type : real_types) {
    Recorded recorded(
        medium(),
        with({"max_step=50", {Kind::box, Kind::replicated, Kind::indexed}, 1, false, {type}}));
    Minimization& run = recorded.run;
    for (std::size_t k = 0; k < 3; ++k) {
      talweg::Parameter parameter =
          run.optimizer.parameter("p" + std::to_string(k)).scale(run.problem.start[6 * k]);
      if (k > 0) parameter.set("max_step", limits[k]);
    }
    while (run.step().running()) {
      const auto& values = recorded.values;
      const auto at = std::find(values.rbegin(), values.rend(), run.report.best_objective);
      const Values& accepted = recorded.points[values.rend() - at - 1];
      const Values trial = run.point();
      for (std::size_t k = 0; k < 3; ++k)
        ASSERT_LE(longest_move(accepted, trial, 6 * k, 6), limits[k]);
    }
    EXPECT_EQ(run.report.status, Status::converged);
    EXPECT_NEAR(run.point()[0], true_materials()[0], 0.1);
  }
}

TEST_P(SolverContract, NoTrialLeavesTheBoundsOrGoesBeyondMaxStep) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, BacksOffWhereTheSimulationFails) {
  for (const double failure : {nan, inf, -inf}) {
    int failures = 0;
    const Problem sound = follows_valleys() ? valley(2) : squares({1, 9}, {1, 1}, {-1.2, 2});
    Problem fragile = sound;
    fragile.objective = [&](const Values& x, Values& gradient) {
      if (x[0] < -1.1 || ++failures > 2) return sound.objective(x, gradient);
      return gradient.assign(2, nan), failure;
    };
    Minimization run(fragile, with());
    EXPECT_EQ(run.run().status, Status::converged);
    EXPECT_THAT(run.point(), near({1, 1}, 1e-6));
    EXPECT_GT(failures, 2);
  }
}

TEST_P(SolverContract, BacksOffWhereAnyPartOfTheEvaluationFails) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, AnyBudgetLeavesThePointThatItReports) {
  for (const Problem& problem : {valley(2), takes_constraints() ? cantilever() : valley(3)}) {
    for (int budget = 1; budget <= (problem.constraints.empty() ? 15 : 9); ++budget) {
      Minimization run(problem, alone("max_evaluations=" + std::to_string(budget)));
      EXPECT_EQ(run.run().ending, Ending::max_evaluations);
      EXPECT_EQ(run.report.evaluations, budget);
      EXPECT_THAT(run.report.objective, is_objective(run.evaluate()));
      Values gradient(problem.start.size());
      EXPECT_LE(run.evaluate(), problem.objective(problem.start, gradient));
      for (const Limit& limit : problem.constraints)
        EXPECT_EQ(run.report.constraints[limit.name].value, limit.function(run.point(), gradient));
    }
  }
}

TEST_P(SolverContract, BoundsMayTightenAtAnyStep) {
  for (int before = 1; before < 9; ++before) {
    Minimization run(
        squares(sequence(10, [](double i) { return i + 1; }), Values(10, 1), valley(10).start),
        with());
    run.run(before);
    run.optimizer.parameter("p0").bounds(-2, 0.5);
    EXPECT_THAT(run.run().objective, is_objective(55.0 / 4));
    EXPECT_EQ(run.point(), Values(10, 0.5));
  }
}

TEST_P(SolverContract, BoundsMayTightenBesideAConstraint) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, CarriesOnOnceItsLimitsHaveChanged) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, RefusesWhatItCannotTake) {
  for (const std::string option : {"clip_norm=1", "clip_value=1", "warmup_steps=3", "period=2"})
    EXPECT_FAILS(Minimization(valley(2), alone(option)), invalid_option, method(),
                 option.substr(0, 6));
  Minimization adam(medium(), {"method=adam", {Kind::replicated}});
  adam.optimizer.parameter("p0").scale(Field(adam.pieces[0].shape).fill(1));
  EXPECT_FAILS(adam.step(), invalid_argument, "\"p0\" has scales", "method=" + method());
}

std::vector<std::string> solver_forms() {
  std::vector<std::string> forms = solvers;
  forms.insert(forms.end(), {"lbfgs_in_float", "gcmma"});
  return forms;
}

INSTANTIATE_TEST_SUITE_P(Ranks, SolverContract, testing::ValuesIn(solver_forms()),
                         [](const auto& method) { return method.param; });

}  // namespace
}  // namespace test
