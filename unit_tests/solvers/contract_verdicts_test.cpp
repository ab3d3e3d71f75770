// The contract: a verdict is true in any units, and every run ends.

#include <cmath>

#include "solvers/contract.hpp"

namespace test {
namespace {

using talweg::Cause;
using talweg::Ending;
using talweg::Request;
using talweg::Status;
using testing::HasSubstr;
using testing::Not;

TEST_P(SolverContract, OneArrayMayMixUnitsWithoutScales) {
  if (!follows_valleys()) GTEST_SKIP();
  const auto over = [](Values values, const Values& units) {
    for (std::size_t i = 0; i < values.size(); ++i) values[i] /= units[i];
    return values;
  };
  for (const Values& units : {Values{2e11, 1e-3, 3e3, 1}, Values{2e11, 1e-15, 3e3, 1e-3},
                              Values{1e-20, 1e20, 1, 1e-20}}) {
    // In the second start, only an entry of a middle size is off.
    for (const Values& start : {Values{0.6, 0.8, 0.5, 0.7}, Values{1, 1, 0.5, 1}}) {
      for (const Problem& plain : {valley(4), squares({1, 2, 3, 4}, Values(4, 1), start, 5)}) {
        Problem mixed{[&](const Values& x, Values& gradient) {
                        const double value = plain.objective(over(x, units), gradient);
                        gradient = over(gradient, units);
                        return value;
                      },
                      over(start, over(Values(4, 1), units))};
        mixed.hessian = [&](const Values& x, const Values& direction) {
          return over(plain.hessian(over(x, units), over(direction, units)), units);
        };
        mixed.rows = plain.rows;
        mixed.row = [&](const Values& x, std::int64_t r, Values& d) {
          const double residual = plain.row(over(x, units), r, d);
          return d = over(d, units), residual;
        };
        Minimization run(mixed, alone());
        EXPECT_EQ(run.run().status, Status::converged) << units[1];
        EXPECT_THAT(over(run.point(), units), near(Values(4, 1), 1e-5)) << units[1];
        EXPECT_LT(run.report.evaluations, 200) << units[1];
      }
    }
  }
}

TEST_P(SolverContract, NeitherUnitsNorAConstantChangeTheVerdictOrTheAnswer) {
  if (!follows_valleys()) GTEST_SKIP();
  for (const auto& [problem, answer] : std::vector<std::pair<Problem, Values>>{
           {valley(4), Values(4, 1)},
           {valley_from(Values(4)), Values(4, 1)},
           {valley_from({-1.2, 1}, {-2, -2}, {0.5, 2}), {0.5, 0.25}}}) {
    for (const auto& [factor, unit, constant] :
         std::vector<std::array<double, 3>>{{1, 1, 0},
                                            {1e-20, 1e6, 0},
                                            {1e20, 1e-9, 0},
                                            {1e-20, 1e-20, -3},
                                            {1, 1e20, -3},
                                            {1, 1, 1e10}}) {
      Minimization run(in_units(problem, factor, unit, constant), alone());
      EXPECT_EQ(run.run().status, Status::converged) << factor << " " << unit << " " << constant;
      EXPECT_THAT(times(run.point(), 1 / unit), near(answer, 1e-6));
      EXPECT_LT(run.report.evaluations, 100);
    }
  }
}

TEST_P(SolverContract, NoUnitOfAConstraintChangesTheVerdictOrTheAnswer) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, FindsSpeedsFromATinyMisfitInEitherType) {
  for (const ScalarType type : real_types) {
    Minimization run(speeds(), with({"", {Kind::box, Kind::replicated}, 1, false, {type}}));
    EXPECT_EQ(run.run().status, Status::converged);
    EXPECT_THAT(run.point(), near(true_speeds(), type == ScalarType::float32 ? 0.05 : 1e-4));
    EXPECT_LT(run.report.evaluations, 50);
    EXPECT_EQ(run.optimizer.request(), Request::none);
  }
}

TEST_P(SolverContract, NeitherANearBoundNorALargeConstantEndsIt) {
  Problem tiny = squares({1e12}, {3e-6}, {8e-6});
  tiny.lower = {0};
  Minimization small(tiny, alone());
  EXPECT_EQ(small.run().status, Status::converged);
  EXPECT_NEAR(small.point()[0], 3e-6, 1e-13);

  Minimization high(
      squares(sequence(60, [](double i) { return i + 1; }), Values(60, 1), Values(60), 1e12),
      alone());
  EXPECT_EQ(high.run().status, Status::converged);
  EXPECT_THAT(high.point(), near(Values(60, 1), 1e-6));
}

TEST_P(SolverContract, TheLimitOfRoundingIsConvergenceAndAWrongGradientIsNot) {
  if (!follows_valleys()) GTEST_SKIP();
  const Problem raised = in_units(valley(4), 1, 1 / 3.0, 1);
  Minimization to_the_limit(raised, alone("gradient_tolerance=0 objective_tolerance=0"));
  EXPECT_EQ(to_the_limit.run().status, Status::converged);

  Problem misled = raised;
  misled.objective = [&](const Values& x, Values& gradient) {
    return -raised.objective(x, gradient);
  };
  misled.row = [&](const Values& x, std::int64_t r, Values& d) { return -raised.row(x, r, d); };
  Minimization wrong(misled, alone());
  EXPECT_EQ(wrong.run().cause, talweg::Cause::wrong_gradient);
  EXPECT_EQ(wrong.point(), raised.start);
}

TEST_P(SolverContract, APreconditionerThatHidesEntriesDoesNotEndItEarly) {
  if (!takes_preconditioner()) GTEST_SKIP();
  for (const ScalarType type : real_types) {
    Problem problem =
        squares(sequence(20, [](double i) { return std::fmod(i, 2) == 0 ? 1 : 1e-3; }),
                true_speeds(), Values(20, 3500));
    problem.preconditioner = [](Values r) {
      for (std::size_t i = 1; i < r.size(); i += 2) r[i] *= 1e-12;
      return r;
    };
    Minimization run(problem, alone("max_evaluations=300", type));
    run.give_functions();
    if (run.run().status == Status::converged) {
      EXPECT_THAT(run.point(), near(true_speeds(), 0.1));
    }
    EXPECT_LT(run.report.objective, 1e3);
  }
}

TEST_P(SolverContract, AStartAtTheMinimumIsConvergence) {
  for (const ScalarType type : real_types) {
    Problem problem = in_units(follows_valleys() ? valley(4) : speeds(), 1, 1 / 3.0, 1);
    Minimization first(problem, alone("", type));
    first.run();
    problem.start = first.point();
    Minimization again(problem, alone("", type));
    EXPECT_EQ(again.run().status, Status::converged);
    EXPECT_LT(again.report.evaluations, 30);
  }
}

TEST_P(SolverContract, ScalesLetQuantitiesShareAnOptimizer) {
  enum Scales { none, numbers, arrays };
  const auto evaluations = [](Scales scales) {
    Minimization run(medium(), with({"", {Kind::box, Kind::replicated, Kind::indexed}}));
    for (std::size_t k = 0; k < 3 && scales != none; ++k) {
      talweg::Parameter parameter = run.optimizer.parameter("p" + std::to_string(k));
      const Piece& piece = run.pieces[k];
      scales == numbers ? parameter.scale(run.problem.start[6 * k])
                        : parameter.scale(Field(piece.shape).set(piece.of(run.problem.start)));
    }
    EXPECT_EQ(run.run(300).status, Status::converged);
    const Values found = run.point();
    for (std::size_t i = 0; i < 18; ++i)
      EXPECT_NEAR(found[i] / true_materials()[i], 1, 1e-6) << scales;
    return run.report.evaluations;
  };
  EXPECT_LT(evaluations(numbers), 25);
  EXPECT_EQ(evaluations(arrays), evaluations(numbers));
  EXPECT_LT(evaluations(none), 25);  // each named parameter has its own size
}

TEST_P(SolverContract, AnUnboundedObjectiveEndsAtTheBestPointAndSaysSo) {
  if (!takes_gradients()) GTEST_SKIP();
  using Function = double (*)(double);
  const auto falling = [](Function value, Function slope, Function curvature) {
    Problem problem{
        [=](const Values& x, Values& gradient) { return gradient = {-slope(x[0])}, -value(x[0]); },
        {1}};
    problem.hessian = [=](const Values& x, const Values& d) { return times(d, -curvature(x[0])); };
    return problem;
  };
  const Problem line =
      falling([](double x) { return x; }, [](double) { return 1.0; }, [](double) { return 0.0; });
  const Function exponential = [](double x) { return std::exp(x); };
  const Problem logarithm =
      falling([](double x) { return std::log(x); }, [](double x) { return 1 / x; },
              [](double x) { return -1 / (x * x); });
  for (const Problem& problem : {line, falling(exponential, exponential, exponential), logarithm}) {
    Minimization run(problem, with({"max_evaluations=150"}));
    EXPECT_EQ(run.run().ending, Ending::unbounded);
    EXPECT_EQ(run.report.status, Status::stopped);
    Values gradient(1);
    EXPECT_EQ(problem.objective(run.point(), gradient), run.report.objective);
  }
  const std::string budget = follows_valleys() ? "max_evaluations=30" : "max_evaluations=150";
  EXPECT_EQ(Minimization(line, alone(budget, ScalarType::float32)).run().ending, Ending::unbounded);
  EXPECT_EQ(Minimization(line, alone("max_evaluations=600 max_step=1")).run().ending,
            Ending::unbounded);
}

TEST_P(SolverContract, MaximizesInMixedTypes) {
  if (!takes_gradients()) GTEST_SKIP();
  const Values target = random_values(12, 3);
  Minimization run(
      in_units(squares(sequence(12, [](double i) { return i + 1; }), target, Values(12)), -1, 1,
               -7),
      with({"maximize=true", every_kind, 2, false, {ScalarType::float32, ScalarType::float64}}));
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_THAT(run.point(), near(target, 1e-4));
  EXPECT_NEAR(run.report.objective, 7, 1e-7);
}

TEST_P(SolverContract, TheReportedMultipliersBalanceTheGradients) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, FindsAMinimumThatNoConstraintHolds) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, AStiffEntryDoesNotEndItForTheSoftOnes) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, AWrongGradientIsNotConvergenceAndNoiseIs) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, AnInfeasibleProblemEndsByNamingItsConstraints) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, AConflictInAVeryWideBoxIsNotTakenForNoise) {
  if (!takes_constraints()) GTEST_SKIP();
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

TEST_P(SolverContract, AnUnboundedProblemSaysSo) {
  if (!takes_constraints()) GTEST_SKIP();
  Problem ramp{sum_within("", {-1, 0}, 0, 0).function, {1, 2}};
  ramp.constraints = {sum_within("order", {1, -1}, -inf, 0)};
  for (const ScalarType type : real_types)
    EXPECT_EQ(Minimization(ramp, alone("max_evaluations=100", type)).run().ending,
              Ending::unbounded);
  EXPECT_EQ(Minimization(ramp, alone("max_evaluations=700 max_step=1")).run().ending,
            Ending::unbounded);
}

TEST_P(SolverContract, NoiseThatItIsNotToldOfEndsItAtTheMinimum) {
  const Problem clean = squares({1, 2, 3, 4}, {1, 2, 3, 4}, Values(4, 5), 1);
  const auto error = [](const Values& x, double phase) {
    return 1e-5 * std::sin(1e15 * (x[0] + 2 * x[1] + 3 * x[2] + 5 * x[3]) + phase);
  };
  Problem noisy = clean;
  noisy.objective = [&](const Values& x, Values& g) { return clean.objective(x, g) + error(x, 0); };
  noisy.row = [&](const Values& x, std::int64_t r, Values& d) {
    return clean.row(x, r, d) + error(x, static_cast<double>(r));
  };
  Minimization run(noisy, alone());
  EXPECT_EQ(run.run(300).status, Status::converged);
  EXPECT_THAT(run.point(), near({1, 2, 3, 4}, 1e-2));
}

}  // namespace
}  // namespace test
