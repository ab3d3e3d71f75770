// What is particular to mma, and to sqp.

#include <cmath>
#include <numeric>

#include "support/constrained_problems.hpp"

namespace test {
namespace {

Minimization::Setup on_one_rank(const std::string& options) {
  return {options, {Kind::box}, 1, true};
}

TEST(Mma, FollowsTheIteratesOfSvanbergsMethod) {
  // From mmapy 0.3.1, as perf_tests/mma.py runs it.
  const std::vector<std::pair<Problem, std::vector<Values>>> cases{
      {two_balls(),
       {{2.39030, 1.80572, 0.99286},
        {2.03845, 1.76236, 1.24171},
        {2.01779, 1.77856, 1.23918},
        {2.01763, 1.77937, 1.23826},
        {2.01755, 1.77980, 1.23776}}},
      {cantilever(),
       {{5.69660, 5.14097, 4.39647, 3.35330, 1.85961},
        {5.83755, 5.18154, 4.39133, 3.44346, 2.40998},
        {6.00710, 5.31997, 4.52357, 3.50025, 2.06076},
        {6.01316, 5.30330, 4.49705, 3.49951, 2.15551},
        {6.01627, 5.30797, 4.49525, 3.50080, 2.15336}}}};
  for (const auto& [problem, iterates] : cases) {
    Minimization run(problem, on_one_rank("method=mma asymptote_grow=1.2"));
    for (const Values& expected : iterates) {
      run.step();
      EXPECT_THAT(run.point(), near(expected, 2e-4));
    }
  }
}

TEST(Mma, EachOfItsFourFactorsShapesTheSteps) {
  // On a slope, an entry goes 90% of the way to its asymptote, unless the move limit stops it.
  const auto points = [](const std::string& options, const Values& slopes) {
    std::size_t calls = 0;
    const Objective turning = [&](const Values& x, Values& g) {
      return (g[0] = slopes[calls++]) * x[0];
    };
    Minimization run({turning, {50}, {0}, {100}}, on_one_rank("method=mma " + options));
    Values found;
    while (calls < slopes.size() && run.step().running()) found.push_back(run.point()[0]);
    return found;
  };
  const std::string start = "asymptote_start=0.1 ";
  EXPECT_THAT(points(start + "asymptote_grow=2", {1, 1, 1}), near({41, 32, 14}, 1e-9));
  EXPECT_THAT(points(start + "move_limit=0.02", {1, 1, 1}), near({48, 46, 44}, 1e-9));
  const Values turned = points(start + "asymptote_shrink=0.1", {1, -1, -1});
  EXPECT_NEAR(turned[2] - turned[1], 0.9, 1e-9);
}

TEST(Mma, CarriesOnWhenTheObjectiveChanges) {
  for (const std::string form : {"conservative=false", "conservative=true"}) {
    for (const int period : {1, 4, 1000}) {  // the last waits for each objective to converge
      double shift = 2;
      Problem problem = two_balls();
      problem.objective = [&](const Values& x, Values& gradient) {
        return squares(Values(3, 1 + 9 * shift), {shift, -shift, 0}, x, -100 * shift)
            .objective(x, gradient);
      };
      Minimization run(problem, on_one_rank("method=mma " + form));
      for (; shift > 0; shift -= 0.25) {
        EXPECT_NE(run.run(run.optimizer.step_count() + period).status, talweg::Status::stopped);
      }
      const std::int64_t before = run.optimizer.step_count();
      EXPECT_EQ(run.run().status, talweg::Status::converged) << form << " " << period;
      EXPECT_THAT(run.point(), near(two_balls_answer, 2e-5));
      EXPECT_LT(run.report.step - before, 50);
    }
  }
}

TEST(Mma, TheConservativeFormStaysFeasibleAndNeverGoesUphill) {
  for (const Problem& problem : {two_balls(), cantilever()}) {
    Minimization run(problem, on_one_rank("method=mma conservative=true"));
    int without_derivatives = 0;
    for (double best = inf; run.report.running(); best = run.report.best_objective) {
      const bool wants = run.optimizer.wants_derivatives();
      EXPECT_EQ(run.optimizer.request(),
                wants ? talweg::Request::evaluation : talweg::Request::values);
      without_derivatives += wants ? 0 : 1;
      EXPECT_LE(run.step().best_objective, best * (1 + 1e-8));
      EXPECT_LE(run.report.violation, 1e-6);
    }
    EXPECT_EQ(run.report.status, talweg::Status::converged);
    EXPECT_GT(without_derivatives, 0);
  }
}

TEST(Mma, TakesAHundredConstraintsInTheMemoryThatItPromises) {
  constexpr int size = 400;
  Problem problem = budgets(size);
  problem.constraints.clear();
  for (int k = 0; k < 100; ++k) {
    Values costs = random_values(size, k);
    for (double& cost : costs) cost = std::pow(cost, 4);
    const double all = std::accumulate(costs.begin(), costs.end(), 0.0);
    problem.constraints.push_back(sum_within("c" + std::to_string(k), costs, -inf, 0.3 * all));
  }
  Minimization run(problem, on_one_rank("method=mma"));
  const talweg::MemoryEstimate memory = run.optimizer.estimate_memory();
  EXPECT_EQ(memory.state_bytes + memory.scratch_bytes, (2 * 100 + 7) * size * 8);
  EXPECT_EQ(run.run().status, talweg::Status::converged);
  EXPECT_EQ(run.optimizer.state_bytes(), memory.state_bytes);
  Minimization other(problem, on_one_rank("method=sqp"));
  EXPECT_EQ(other.run().status, talweg::Status::converged);
  EXPECT_NEAR(run.report.objective / other.report.objective, 1, 1e-6);
}

TEST(Sqp, SolvesHockAndSchittkowskisProblem71) {
  const Objective objective = [](const Values& x, Values& g) {
    const double sum = x[0] + x[1] + x[2];
    g = {x[3] * (x[0] + sum), x[0] * x[3], x[0] * x[3] + 1, x[0] * sum};
    return x[0] * x[3] * sum + x[2];
  };
  const Objective product = [](const Values& x, Values& g) {
    const double all = x[0] * x[1] * x[2] * x[3];
    for (std::size_t i = 0; i < 4; ++i) g[i] = all / x[i];
    return all;
  };
  Problem problem{objective, {1, 5, 5, 1}, Values(4, 1), Values(4, 5)};
  problem.constraints = {{"product", product, 25, inf},
                         {"sphere", ball("", Values(4), 0).function, 40, 40}};
  for (const double factor : {1.0, 1e-7}) {
    Minimization run(all_in_units(problem, 1, factor, 1 / factor), on_one_rank("method=sqp"));
    EXPECT_EQ(run.run().status, talweg::Status::converged);
    EXPECT_THAT(times(run.point(), factor), near({1, 4.7429996, 3.8211500, 1.3794083}, 1e-6));
    EXPECT_NEAR(run.report.constraints["product"].multiplier * factor, -0.5522937, 1e-6);
    EXPECT_NEAR(run.report.constraints["sphere"].multiplier * factor * factor, 0.1614686, 1e-6);
    EXPECT_LE(run.report.evaluations, 10);
  }
}

TEST(Sqp, TakesEqualitiesThatRepeatEachOtherAndRefutesThoseThatConflict) {
  Problem problem = squares({1, 2, 4}, {0, 0, 0}, {1, 1, 1});
  problem.constraints = {sum_within("once", Values(3, 1), 7, 7),
                         sum_within("again", Values(3, 0.1), 0.7, 0.7, true)};
  Minimization run(problem, on_one_rank("method=sqp"));
  EXPECT_EQ(run.run().status, talweg::Status::converged);
  EXPECT_THAT(run.point(), near({4, 2, 1}, 1e-6));
  run.optimizer.constraint("again").bounds(0.8, 0.8);
  EXPECT_EQ(run.run().ending, talweg::Ending::infeasible);
  EXPECT_NEAR(run.report.constraints["once"].value, 7.5, 1e-3);
}

TEST(Sqp, StartsWhereTheLinearizedConstraintCannotBeMet) {
  Problem problem{sum_within("", {1, 1}, 0, 0).function, {0, 0}};
  problem.constraints = {{"circle", ball("", {0, 0}, 0).function, 2, 2}};
  Minimization run(problem, on_one_rank("method=sqp"));
  EXPECT_EQ(run.run().status, talweg::Status::converged);
  EXPECT_THAT(run.point(), near({-1, -1}, 1e-7));
}

TEST(Sqp, FindsAFeasiblePointWithoutAnObjective) {
  Problem problem{[](const Values&, Values&) { return 0.0; }, {2, 1}};
  problem.constraints = {{"circle", ball("", {0, 0}, 0).function, 25, 25},
                         sum_within("line", {1, -1}, 1, 1)};
  Minimization run(problem, on_one_rank("method=sqp"));
  EXPECT_EQ(run.run().status, talweg::Status::converged);
  EXPECT_THAT(run.point(), near({4, 3}, 1e-9));
  EXPECT_EQ(run.report.constraints["circle"].multiplier, 0);
}

TEST(Sqp, SaysWhenTheObjectiveHasChanged) {
  double constant = 0;
  Problem problem = cantilever();
  problem.objective = [&, first = problem.objective](const Values& x, Values& g) {
    return first(x, g) + constant;
  };
  Minimization run(problem, on_one_rank("method=sqp"));
  run.run(4);
  constant = 10;
  EXPECT_EQ(run.run().ending, talweg::Ending::objective_changed);
  EXPECT_EQ(run.run().status, talweg::Status::converged);
  EXPECT_THAT(run.point(), near(cantilever_answer(), 1e-6));
}

}  // namespace
}  // namespace test
