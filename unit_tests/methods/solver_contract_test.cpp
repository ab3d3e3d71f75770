// What every solver promises. Products are answered as requests, unless a test says otherwise.

#include <cmath>

#include "support/device.hpp"
#include "support/methods.hpp"
#include "support/mpi_calls.hpp"
#include "support/problems.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using talweg::Ending;
using talweg::Request;
using talweg::Status;
using testing::Pointwise;

class SolverContract : public testing::TestWithParam<std::string> {
 protected:
  static std::string method() { return GetParam().substr(0, GetParam().find('_')); }

  static Minimization::Setup with(Minimization::Setup setup = {}) {
    setup.options += " method=" + method();
    if (GetParam() == "lbfgs_in_float") setup.options += " history_precision=float";
    return setup;
  }

  /// For tests with many steps, which ranks that share a core would make slow.
  static Minimization::Setup alone(const std::string& options = "",
                                   ScalarType type = ScalarType::float64) {
    return with({options, {Kind::box}, 1, true, {type}});
  }

  /// The solvers with constraints take no weights either, and choose their own sizes. Their
  /// contract checks their layouts and collectives.
  static bool takes_preconditioner() { return method() != "sqp"; }

  static void run_to_first_trial(Minimization& run) {
    while (run.step().request == Request::product) {
    }
  }
};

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

TEST_P(SolverContract, OneArrayMayMixUnitsWithoutScales) {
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
        Minimization run(mixed, alone());
        EXPECT_EQ(run.run().status, Status::converged) << units[1];
        EXPECT_THAT(over(run.point(), units), near(Values(4, 1), 1e-5)) << units[1];
        EXPECT_LT(run.report.evaluations, 200) << units[1];
      }
    }
  }
}

TEST_P(SolverContract, NeitherUnitsNorAConstantChangeTheVerdictOrTheAnswer) {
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
  const Problem raised = in_units(valley(4), 1, 1 / 3.0, 1);
  Minimization to_the_limit(raised, alone("gradient_tolerance=0 objective_tolerance=0"));
  EXPECT_EQ(to_the_limit.run().status, Status::converged);

  Problem misled = raised;
  misled.objective = [&](const Values& x, Values& gradient) {
    return -raised.objective(x, gradient);
  };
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
    Problem problem = in_units(valley(4), 1, 1 / 3.0, 1);
    Minimization first(problem, alone("", type));
    first.run();
    problem.start = first.point();
    Minimization again(problem, alone("", type));
    EXPECT_EQ(again.run().status, Status::converged);
    EXPECT_LT(again.report.evaluations, 30);
  }
}

TEST_P(SolverContract, TheFirstTrialIsAShareOfTheSizeTheBoxOrTheScale) {
  const auto first_move = [](const Problem& problem, const std::string& options) {
    Minimization run(problem, with({options}));
    run_to_first_trial(run);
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

TEST_P(SolverContract, BacksOffWhereTheSimulationFails) {
  for (const double failure : {nan, inf, -inf}) {
    int failures = 0;
    Problem fragile = valley(2);
    fragile.objective = [&](const Values& x, Values& gradient) {
      if (x[0] < -1.1 || ++failures > 2) return rosenbrock(x, gradient);
      return gradient.assign(2, nan), failure;
    };
    Minimization run(fragile, with());
    EXPECT_EQ(run.run().status, Status::converged);
    EXPECT_THAT(run.point(), near({1, 1}, 1e-6));
    EXPECT_GT(failures, 2);
  }
}

TEST_P(SolverContract, AnUnboundedObjectiveEndsAtTheBestPointAndSaysSo) {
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
  EXPECT_EQ(Minimization(line, alone("max_evaluations=30", ScalarType::float32)).run().ending,
            Ending::unbounded);
  EXPECT_EQ(Minimization(line, alone("max_evaluations=600 max_step=1")).run().ending,
            Ending::unbounded);
}

TEST_P(SolverContract, AnyBudgetLeavesThePointThatItReports) {
  for (int budget = 1; budget <= 15; ++budget) {
    Minimization run(valley(2), alone("max_evaluations=" + std::to_string(budget)));
    EXPECT_EQ(run.run().ending, Ending::max_evaluations);
    EXPECT_EQ(run.report.evaluations, budget);
    EXPECT_EQ(run.report.objective, run.evaluate());
  }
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

TEST_P(SolverContract, MaximizesInMixedTypes) {
  const Values target = random_values(12, 3);
  Minimization run(
      in_units(squares(sequence(12, [](double i) { return i + 1; }), target, Values(12)), -1, 1,
               -7),
      with({"maximize=true", every_kind, 2, false, {ScalarType::float32, ScalarType::float64}}));
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_THAT(run.point(), near(target, 1e-4));
  EXPECT_NEAR(run.report.objective, 7, 1e-7);
}

TEST_P(SolverContract, BoundsMayTightenAtAnyStep) {
  for (int before = 1; before < 9; ++before) {
    Minimization run(
        squares(sequence(10, [](double i) { return i + 1; }), Values(10, 1), valley(10).start),
        with());
    run.run(before);
    run.optimizer.parameter("p0").bounds(-2, 0.5);
    EXPECT_EQ(run.run().objective, 55.0 / 4);
    EXPECT_EQ(run.point(), Values(10, 0.5));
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

TEST_P(SolverContract, ResumesBitForBitThroughItsEnding) {
  const Folder folder;
  const Problem problem = in_units(valley_from({0, 0}), 1, 3, 1);
  Minimization straight(problem, alone());
  straight.run();
  const std::string path = folder / std::to_string(rank());
  for (std::int64_t step = 1; step <= straight.report.step; ++step) {
    Minimization resumed(problem, alone());
    if (step > 1) resumed.optimizer.load(path);
    EXPECT_EQ(resumed.step().ending,
              step < straight.report.step ? Ending::none : straight.report.ending);
    resumed.optimizer.save(path);
    EXPECT_TRUE(step < straight.report.step || resumed.point() == straight.point());
  }
}
#endif

TEST_P(SolverContract, AStepWaitsAFewTimesAndDownloadsAFewNumbersAtAnySize) {
  if (!takes_preconditioner()) GTEST_SKIP();
  SKIP_ON_THE_HOST();
  const std::int64_t most_waits = method() == "lbfgs" ? 6 : 9;
  for (const auto& [size, options] :
       {std::pair{24, ""}, std::pair{24, "scale=3"}, std::pair{40000, ""}}) {
    Minimization::Setup setup = alone(options);
    setup.kinds = {Kind::box, Kind::indexed};
    setup.types = {ScalarType::float64, ScalarType::float32};
    Minimization run(fenced_valley(size), setup);
    for (run.run(4); run.optimizer.step_count() < 16;) {
      const bool multiplies = run.optimizer.request() == Request::product;
      if (multiplies) run.multiply(Request::product, run.optimizer.request_arrays());
      const double value = multiplies ? 0 : run.evaluate();
      const DeviceCounts counts =
          DeviceCounts::of([&] { multiplies ? run.optimizer.step() : run.optimizer.step(value); });
      EXPECT_LE(counts.waits, most_waits) << size << " " << options;
      EXPECT_LE(counts.bytes_down, 1000);
    }
  }
}

TEST_P(SolverContract, ASteadyStepAllocatesNothingAndMakesFewCollectives) {
  if (!takes_preconditioner()) GTEST_SKIP();
  for (const std::size_t size : {24, 2400}) {
    Minimization run(fenced_valley(size), with({"", {Kind::box, Kind::indexed}}));
    for (run.run(4); run.optimizer.step_count() < 24;) {
      const bool multiplies = run.optimizer.request() == Request::product;
      if (multiplies) run.multiply(Request::product, run.optimizer.request_arrays());
      const double value = multiplies ? 0 : run.evaluate();
      const auto step = [&] { multiplies ? run.optimizer.step() : run.optimizer.step(value); };
      if (run.optimizer.step_count() % 3 == 0 && copies_allocate_nothing()) {
        EXPECT_EQ(heap_allocations(step), 0);
#ifdef TALWEG_ENABLE_MPI
      } else if (run.optimizer.step_count() % 3 == 1) {
        EXPECT_LE(mpi_calls(step).calls["Allreduce"], 12);
#endif
      } else {
        const KokkosCalls calls = kokkos_calls(step);
        EXPECT_THAT(calls.allocations, testing::IsEmpty());
        EXPECT_LE(calls.fences.size(), 80U);
      }
    }
  }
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
  forms.emplace_back("lbfgs_in_float");
  return forms;
}

INSTANTIATE_TEST_SUITE_P(Ranks, SolverContract, testing::ValuesIn(solver_forms()),
                         [](const auto& method) { return method.param; });

}  // namespace
}  // namespace test
