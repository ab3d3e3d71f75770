// What L-BFGS says at its end, and how it gets there, in any units and with imperfect objectives.

#include <cmath>
#include <numeric>
#include <set>

#include "support/minimization.hpp"

namespace test {
namespace {

using talweg::Cause;
using talweg::Ending;
using talweg::Status;
using testing::HasSubstr;

/// constant + Σ weight·(x − target)².
Objective squares(const Values& weights, const Values& target, double constant = 0) {
  return [=](const Values& x, Values& gradient) {
    double total = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      gradient[i] = 2 * weights[i] * (x[i] - target[i]);
      total += weights[i] * (x[i] - target[i]) * (x[i] - target[i]);
    }
    return constant + total;
  };
}

Values sequence(int count, const std::function<double(double)>& term) {
  Values all;
  for (int i = 0; i < count; ++i) all.push_back(term(i));
  return all;
}

Values times(Values values, double factor) {
  for (double& value : values) value *= factor;
  return values;
}

/// factor·(f + constant), of parameters that are `unit` times as large.
Problem in_units(const Problem& problem, double factor, double unit, double constant = 0) {
  const Objective objective = [=](const Values& x, Values& gradient) {
    const double value = problem.objective(times(x, 1 / unit), gradient);
    gradient = times(gradient, factor / unit);
    return factor * (value + constant);
  };
  return {objective, times(problem.start, unit), times(problem.lower, unit),
          times(problem.upper, unit)};
}

/// A run that keeps every point that it evaluates.
struct Recorded {
  Recorded(Problem problem, const Minimization::Setup& setup)
      : run(recording(std::move(problem)), setup) {}

  Problem recording(Problem problem) {
    problem.objective = [this, inner = problem.objective](const Values& x, Values& gradient) {
      points.push_back(x);
      return values.emplace_back(inner(x, gradient));
    };
    return problem;
  }

  std::size_t repeats() const {
    return points.size() - std::set(points.begin(), points.end()).size();
  }

  std::vector<Values> points;
  Values values;
  Minimization run;
};

const Problem banana{rosenbrock, {-1.2, 1, -1.2, 1}};

/// Speeds in m/s, with a misfit of about 2e-6 at the start.
const Values true_speeds = sequence(20, [](double i) { return 3500 + 200 * std::sin(i); });
const Problem speeds{squares(sequence(20, [](double i) { return 5e-13 * (1 + i); }), true_speeds),
                     Values(20, 3500)};

TEST(RanksLbfgsVerdicts, FindsSpeedsFromATinyMisfit) {
  for (const ScalarType type : real_types) {
    Minimization run(speeds, {"", {Kind::box, Kind::replicated}, 1, false, {type}});
    EXPECT_EQ(run.run().status, Status::converged);
    EXPECT_THAT(run.point(), near(true_speeds, type == ScalarType::float32 ? 0.05 : 1e-4));
    EXPECT_LT(run.report.step, 50);
  }
}

TEST(LbfgsVerdicts, NeitherUnitsNorAConstantChangeTheAnswer) {
  const Problem from_zero{rosenbrock, Values(4)};
  const Problem fenced{rosenbrock, {-1.2, 1}, {-2, -2}, {0.5, 2}};
  for (const auto& [problem, answer] :
       {std::pair{banana, Values(4, 1)}, {from_zero, Values(4, 1)}, {fenced, {0.5, 0.25}}}) {
    for (const auto& [factor, unit, constant] :
         std::vector<std::array<double, 3>>{{1, 1, 0},
                                            {1e-20, 1e6, 0},
                                            {1e20, 1e-9, 0},
                                            {1e-20, 1e-20, -3},
                                            {1, 1e20, -3},
                                            {1, 1, 1e10}}) {
      Minimization run(in_units(problem, factor, unit, constant), {});
      EXPECT_EQ(run.run().status, Status::converged) << factor << " " << unit << " " << constant;
      EXPECT_THAT(times(run.point(), 1 / unit), near(answer, 1e-6));
      EXPECT_LT(run.report.step, 100);
    }
  }
}

TEST(LbfgsVerdicts, NeitherANearBoundNorALargeConstantEndsIt) {
  Minimization small({squares({1e12}, {3e-6}), {8e-6}, {0}}, {});
  EXPECT_EQ(small.run().status, Status::converged);
  EXPECT_NEAR(small.point()[0], 3e-6, 1e-13);

  Minimization high(
      {squares(sequence(60, [](double i) { return i + 1; }), Values(60, 1), 1e12), Values(60)}, {});
  EXPECT_EQ(high.run().status, Status::converged);
  EXPECT_THAT(high.point(), near(Values(60, 1), 1e-6));
}

/// Half the squared misfit of a model of two or three parameters, to data that it fits exactly.
template <class Model>
Problem exact_fit(const Model& model, const Values& places, const Values& truth,
                  const Values& start) {
  const Objective objective = [=](const Values& b, Values& gradient) {
    double total = 0;
    Values slopes(b.size());
    for (const double x : places) {
      const double datum = model(truth, x, slopes);
      const double residual = model(b, x, slopes) - datum;
      total += residual * residual / 2;
      for (std::size_t i = 0; i < b.size(); ++i) gradient[i] += residual * slopes[i];
    }
    return total;
  };
  return {objective, start};
}

// The models and starts of NIST's Misra1c and MGH10, whose first gains are tiny beside what is
// left.
TEST(LbfgsVerdicts, OneSmallGainDoesNotEndABadlyScaledFit) {
  const auto misra = [](const Values& b, double x, Values& slopes) {
    const double root = 1 / std::sqrt(1 + 2 * b[1] * x);
    slopes = {1 - root, b[0] * x * root * root * root};
    return b[0] * (1 - root);
  };
  Minimization run(exact_fit(misra, sequence(14, [](double i) { return 78 + 52 * i; }),
                             {636, 2.08e-4}, {500, 1e-4}),
                   {});
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_NEAR(run.point()[0], 636, 1e-3);

  const auto meyer = [](const Values& b, double x, Values& slopes) {
    const double value = b[0] * std::exp(b[1] / (x + b[2]));
    slopes = {value / b[0], value / (x + b[2]), -value * b[1] / ((x + b[2]) * (x + b[2]))};
    return value;
  };
  Minimization hard(exact_fit(meyer, sequence(16, [](double i) { return 50 + 5 * i; }),
                              {5.6e-3, 6181, 345}, {0.02, 4000, 250}),
                    {});
  EXPECT_EQ(hard.run().status, Status::converged);
  EXPECT_NEAR(hard.point()[1], 6181, 0.1);
}

TEST(LbfgsVerdicts, TheLimitOfRoundingAtAMinimumIsConvergence) {
  const Objective raised = in_units(banana, 1, 1 / 3.0, 1).objective;
  Recorded to_the_limit({raised, {-0.4, 0.3, -0.4, 0.3}},
                        {"gradient_tolerance=0 objective_tolerance=0"});
  EXPECT_EQ(to_the_limit.run.run().status, Status::converged);
  EXPECT_EQ(to_the_limit.repeats(), 0U);

  Minimization warm({raised, to_the_limit.run.point()}, {});
  EXPECT_EQ(warm.run().status, Status::converged);
  EXPECT_LT(warm.report.step, 30);
  const std::int64_t steps = warm.report.step;
  EXPECT_EQ(warm.run().status, Status::converged);
  EXPECT_EQ(warm.report.step, steps + 1);
}

TEST(LbfgsVerdicts, ANamedToleranceThatRoundingForbidsIsNotClaimed) {
  const Objective rounded = [](const Values& x, Values& gradient) {
    gradient = {x[0] * x[0] - 2};
    return x[0] * x[0] * x[0] / 3 - 2 * x[0];
  };
  Minimization run({rounded, {1}}, {"gradient_tolerance=1e-30 objective_tolerance=0"});
  EXPECT_EQ(run.run().status, Status::stopped);
  EXPECT_EQ(run.report.cause, Cause::tolerance_too_small);
  EXPECT_NEAR(run.point()[0], std::sqrt(2), 1e-15);
}

TEST(LbfgsVerdicts, SharesOfTheFirstGradientAndMisfitEndIt) {
  const auto norm_at = [](const Values& x) {
    Values gradient(x.size());
    speeds.objective(x, gradient);
    return std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
  };
  Recorded by_gradient(speeds, {"gradient_share=1e-2"});
  EXPECT_EQ(by_gradient.run.run().ending, Ending::gradient_share);
  EXPECT_LT(norm_at(by_gradient.run.point()), 1e-2 * norm_at(speeds.start));
  EXPECT_GT(norm_at(by_gradient.points.rbegin()[1]), 1e-2 * norm_at(speeds.start));

  Recorded by_misfit(speeds, {"objective_share=1e-3"});
  EXPECT_EQ(by_misfit.run.run().ending, Ending::objective_share);
  EXPECT_EQ(by_misfit.run.report.status, Status::converged);
  EXPECT_LE(by_misfit.values.back(), 1e-3 * by_misfit.values.front());
  EXPECT_GT(by_misfit.values.rbegin()[1], 1e-3 * by_misfit.values.front());
}

double longest_move(const Values& from, const Values& to, std::size_t first, std::size_t count) {
  double most = 0;
  for (std::size_t i = first; i < first + count; ++i)
    most = std::max(most, std::abs(to[i] - from[i]));
  return most;
}

TEST(RanksLbfgsSteps, TheFirstTrialIsAShareOfTheSizeTheBoxOrTheScale) {
  const auto first_move = [](const Problem& problem, const std::string& options) {
    Minimization run(problem, {options});
    run.step();
    return longest_move(problem.start, run.point(), 0, 20);
  };
  EXPECT_NEAR(first_move(speeds, ""), 350, 1e-9);
  EXPECT_NEAR(first_move(speeds, "first_step=0.01"), 35, 1e-9);
  EXPECT_NEAR(first_move(speeds, "scale=200"), 20, 1e-9);
  EXPECT_NEAR(first_move({speeds.objective, speeds.start, Values(20, 3200), Values(20, 3800)}, ""),
              60, 1e-9);
}

TEST(LbfgsSteps, FewSolvesFailInATinyRange) {
  int failures = 0;
  const Objective fragile = [&](const Values& x, Values& gradient) {
    return std::abs(x[0]) > 1e-8 ? (++failures, nan) : squares({1e18}, {3e-9})(x, gradient);
  };
  Minimization run({fragile, {1e-9}}, {});
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_NEAR(run.point()[0], 3e-9, 1e-16);
  EXPECT_EQ(failures, 0);
}

/// Six speeds, six densities and six attenuations, which matter alike for their size.
const Values material_sizes = sequence(18, [](double i) {
  return i < 6 ? 3000 : i < 12 ? 2.5 : 1e-4;
});
const Values materials = sequence(
    18, [](double i) { return material_sizes[static_cast<int>(i)] * (1 + std::sin(i + 1) / 3); });
const Problem medium{squares(sequence(18,
                                      [](double i) {
                                        return (2 + std::cos(i)) /
                                               std::pow(material_sizes[static_cast<int>(i)], 2);
                                      }),
                             materials),
                     material_sizes};
const std::vector<Kind> three_kinds{Kind::box, Kind::replicated, Kind::indexed};

TEST(RanksLbfgsSteps, ScalesLetQuantitiesShareAnOptimizer) {
  const auto evaluations = [](int how) {
    Minimization run(medium, {"", three_kinds});
    for (std::size_t k = 0; k < 3 && how > 0; ++k) {
      talweg::Parameter parameter = run.optimizer.parameter("p" + std::to_string(k));
      const Piece& piece = run.pieces[k];
      how == 1 ? parameter.scale(material_sizes[6 * k])
               : parameter.scale(Field(piece.shape).set(piece.of(material_sizes)));
    }
    EXPECT_EQ(run.run().status, Status::converged);
    const Values found = run.point();
    for (std::size_t i = 0; i < 18; ++i) EXPECT_NEAR(found[i] / materials[i], 1, 1e-6) << how;
    return run.report.step;
  };
  EXPECT_LT(evaluations(1), 25);
  EXPECT_EQ(evaluations(2), evaluations(1));
  EXPECT_GT(evaluations(0), evaluations(1));

  Minimization adam(medium, {"method=adam", three_kinds});
  adam.optimizer.parameter("p1").scale(Field(adam.pieces[1].shape).fill(1));
  EXPECT_FAILS(adam.step(), invalid_argument, "\"p1\" has scales");
}

TEST(RanksLbfgsSteps, NoTrialGoesBeyondItsParametersMaxStep) {
  const Values limits{50, 0.1, 1e-6};
  for (const ScalarType type : real_types) {
    Recorded recorded(medium, {"max_step=50", three_kinds, 1, false, {type}});
    Minimization& run = recorded.run;
    for (std::size_t k = 0; k < 3; ++k) {
      talweg::Parameter parameter =
          run.optimizer.parameter("p" + std::to_string(k)).scale(material_sizes[6 * k]);
      if (k > 0) parameter.set("max_step", limits[k]);
    }
    while (run.step().running()) {
      const auto& values = recorded.values;
      const auto at = std::find(values.rbegin(), values.rend(), run.report.best_objective);
      const Values& accepted = recorded.points[values.rend() - at - 1];
      for (std::size_t k = 0; k < 3; ++k)
        ASSERT_LE(longest_move(accepted, run.point(), 6 * k, 6), limits[k]);
    }
    EXPECT_EQ(run.report.status, Status::converged);
    EXPECT_NEAR(run.point()[0], materials[0], 0.1);
  }
}

TEST(LbfgsSteps, ASearchWithoutCurvatureRemembersTheLastLength) {
  // Concave, with slopes that differ so much that the entries reach their bounds one after another.
  const Values weights = sequence(200, [](double i) { return -std::pow(1.03, i); });
  Minimization run(
      {squares(weights, Values(200)), Values(200, 0.5), Values(200, 0.1), Values(200, 10)}, {});
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_EQ(run.point(), Values(200, 10));
  EXPECT_LE(run.report.step, 12);
}

TEST(LbfgsSteps, NeverAcceptsAPointAboveOneThatItHasSeen) {
  const Objective cosine = [](const Values& x, Values& gradient) {
    double total = 0;
    for (std::size_t i = 0; i + 1 < x.size(); ++i) {
      const double angle = x[i] * x[i] - x[i + 1] / 2;
      total += std::cos(angle);
      gradient[i] -= 2 * x[i] * std::sin(angle);
      gradient[i + 1] += std::sin(angle) / 2;
    }
    return total;
  };
  for (const double start : {1.0, 0.3, 7.0}) {
    Recorded recorded({cosine, Values(10, start)}, {"gradient_tolerance=1e-6"});
    for (std::int64_t iterations = 0; recorded.run.step().running();
         iterations = recorded.run.report.iterations) {
      if (recorded.run.report.iterations == iterations) continue;
      EXPECT_LE(recorded.run.report.best_objective,
                *std::min_element(recorded.values.begin(), recorded.values.end()) + 1e-11);
    }
    EXPECT_EQ(recorded.repeats(), 0U);
    EXPECT_TRUE(start != 1 || recorded.run.report.step <= 22) << recorded.run.report.step;
  }
}

TEST(RanksLbfgsVerdicts, AnUnboundedObjectiveEndsAndSaysSo) {
  const auto falling = [](double (*value)(double), double (*slope)(double)) {
    return Problem{
        [=](const Values& x, Values& gradient) { return gradient = {-slope(x[0])}, -value(x[0]); },
        {1}};
  };
  const Problem line = falling([](double x) { return x; }, [](double) { return 1.0; });
  const auto exponential = [](double x) { return std::exp(x); };
  for (const Problem& problem :
       {line, falling(exponential, exponential),
        falling([](double x) { return std::log(x); }, [](double x) { return 1 / x; })}) {
    Recorded recorded(problem, {});
    EXPECT_EQ(recorded.run.run(150).ending, Ending::unbounded);
    EXPECT_EQ(recorded.run.report.status, Status::stopped);
    Values gradient(1);
    EXPECT_EQ(problem.objective(recorded.run.point(), gradient), recorded.run.report.objective);
  }
  EXPECT_EQ(Minimization(line, {"", {Kind::box}, 1, true, {ScalarType::float32}}).run(30).ending,
            Ending::unbounded);
  EXPECT_EQ(Minimization(line, {"max_step=1", {Kind::box}, 1, true}).run(600).ending,
            Ending::unbounded);
}

TEST(RanksLbfgsVerdicts, NoticesAnObjectiveThatHasChangedAndThenGoesOnWithIt) {
  for (const int before : {4, 9, 14}) {
    Minimization run(speeds, {});
    const double best = run.run(before).best_objective;
    const Values moved = times(true_speeds, 1.1);
    run.problem.objective = squares(Values(20, 1e-11), moved);
    EXPECT_EQ(run.run().ending, Ending::objective_changed) << before;
    EXPECT_LE(run.report.step, before + 5);
    EXPECT_EQ(run.report.objective, best);
    EXPECT_THAT(run.report.text(), HasSubstr("restart()"));
    EXPECT_EQ(run.run().status, Status::converged);
    EXPECT_THAT(run.point(), near(moved, 1e-4));
  }
}

TEST(LbfgsVerdicts, AFailedSearchNamesItsLikelyCause) {
  const auto spoiled = [](const std::function<double(const Values&, double, Values&)>& spoil,
                          const char* options = "") {
    const Objective objective = [=](const Values& x, Values& gradient) {
      return spoil(x, 1 + rosenbrock(x, gradient), gradient);
    };
    return Minimization({objective, banana.start}, {options}).run();
  };
  const talweg::StepReport wrong = spoiled([](const Values&, double value, Values& gradient) {
    return gradient = times(gradient, -1), value;
  });
  EXPECT_EQ(wrong.cause, Cause::wrong_gradient);
  EXPECT_LE(wrong.step, 5);
  EXPECT_THAT(wrong.text(), HasSubstr("Taylor test"));
  EXPECT_EQ(spoiled([](const Values& x, double value, Values&) {
              return x[0] > -1.2 ? nan : value;
            }).cause,
            Cause::failed_evaluations);

  const auto noisy = [](double share) {
    return [=](const Values& x, double value, Values&) {
      return value * (1 + share * std::sin(1e17 * (x[0] + 2 * x[1] + 3 * x[2])));
    };
  };
  EXPECT_EQ(spoiled(noisy(1e-3)).cause, Cause::rough_objective);
  EXPECT_EQ(spoiled(noisy(1e-3), "noise=1e-3").status, Status::converged);
  EXPECT_EQ(spoiled(noisy(1e-8)).status, Status::converged);
}

/// A misfit of speeds along a well, whose gradient is smoothed over that many samples.
Problem smoothed_inversion(double width) {
  const Objective objective = [=](const Values& x, Values& gradient) {
    double total = 0;
    for (int i = 0; i < 60; ++i) {
      const double light = std::exp(-i / 20.0);
      const double phase = (x[i] - 3000 - 300 * std::sin(i / 8.0) - (i > 30 ? 150 : 0)) / 400;
      total += 1e-9 * std::pow(light * std::sin(phase), 2);
      for (int j = 0; j < 60; ++j)
        gradient[j] += 1e-9 * light * light * std::sin(2 * phase) / 400 *
                       std::exp(-std::pow((i - j) / width, 2) / 2) / (2.5 * width);
    }
    return total;
  };
  return {objective, Values(60, 3000)};
}

TEST(LbfgsSteps, MakesProgressWithASmoothedGradientAndWastesLittle) {
  for (const char* options : {"", "curvature_condition=1 max_line_search=4"}) {
    Recorded recorded(smoothed_inversion(8), {options});
    std::int64_t since_accepted = 0;
    for (std::int64_t iterations = 0;
         recorded.run.step().running() && recorded.run.report.step < 60;) {
      since_accepted = std::exchange(iterations, recorded.run.report.iterations) ==
                               recorded.run.report.iterations
                           ? since_accepted + 1
                           : 0;
      EXPECT_LE(since_accepted, 6);
    }
    EXPECT_LT(recorded.run.report.best_objective, 0.03 * recorded.values.front());
    EXPECT_GT(2 * recorded.run.report.iterations, recorded.run.report.step);
    EXPECT_NE(recorded.run.report.status, Status::converged);
    EXPECT_EQ(recorded.repeats(), 0U);
  }
}

TEST(LbfgsSteps, TheSearchsLengthAndConstantsAreOptions) {
  const auto always_failing = [calls = 0](const Values& x, Values& gradient) mutable {
    return calls++ == 0 ? rosenbrock(x, gradient) : nan;
  };
  EXPECT_EQ(Minimization({always_failing, banana.start}, {"max_line_search=3"}).run().step, 4);
  const talweg::StepReport exact = Minimization(speeds, {"curvature_condition=0.01"}).run();
  const talweg::StepReport usual = Minimization(speeds, {}).run();
  EXPECT_GT(exact.step - exact.iterations, usual.step - usual.iterations + 5);
  EXPECT_FAILS(
      Minimization(speeds,
                   {"curvature_condition=0.1 sufficient_decrease=0.2", {Kind::box}, 1, true}),
      invalid_option, "must be below");
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksLbfgsSteps, ResumesBitForBitThroughKeptTrialsAndEndings) {
  const Folder folder;
  for (const Problem& problem : {smoothed_inversion(8), medium}) {
    const Minimization::Setup setup{"reproducible=true history=3", three_kinds};
    Minimization straight(problem, setup);
    straight.run(45);
    std::int64_t steps = 0;
    for (bool running = true; running && steps < 45; ++steps) {
      Minimization resumed(problem, setup);
      if (steps > 0) resumed.optimizer.load(folder / "last.h5");
      running = resumed.step().running();
      resumed.optimizer.save(folder / "last.h5");
      if (steps + 1 == straight.report.step) {
        EXPECT_EQ(resumed.point(), straight.point());
      }
    }
    EXPECT_EQ(steps, straight.report.step);
  }
}

TEST(RanksLbfgsSteps, AWarmStartTakesTheAcceptedPointAndNotTheTrial) {
  const Folder folder;
  Minimization run(banana, {});
  run.run(4);
  const Values trial = run.point();
  run.optimizer.save(folder / "search.h5");
  run.optimizer.restore_best();
  Minimization warm(banana, {"method=adam"});
  warm.optimizer.load_parameters(folder / "search.h5");
  EXPECT_EQ(warm.point(), run.point());
  EXPECT_NE(warm.point(), trial);
}

// Each rank sums its shots, so the mean over ranks is another objective on another rank count.
TEST(RanksLbfgsVerdicts, SummedShotsUnderAMeanReachTheAnswerOnOtherRanks) {
  const Folder folder;
  const auto run = [&](const talweg::Communicator& communicator, int part, int parts, bool resumes,
                       int budget) {
    const Field x = Field::of({-1.2, 1});
    const Field g({2});
    Optimizer optimizer(Space(), communicator, "method=lbfgs");
    optimizer.add("x", x, g);
    if (resumes) optimizer.load(folder / "shots.h5");
    talweg::StepReport report;
    while (report.running() && report.step < budget) {
      int shots = 0;
      for (int shot = part; shot < 6; shot += parts) ++shots;
      Values gradient(2);
      const double value = shots * (1 + rosenbrock(x.get(), gradient));
      g.set(times(gradient, shots));
      report = optimizer.step(value);
    }
    if (!resumes) optimizer.save(folder / "shots.h5");
    return std::pair(report.status, x.get());
  };
  run(world(), rank(), ranks(), false, 12);
  const auto [status, answer] = run({}, 0, 1, true, 200);
  EXPECT_EQ(status, Status::converged);
  EXPECT_THAT(answer, near({1, 1}, 1e-6));
}
#endif

}  // namespace
}  // namespace test
