// What L-BFGS says at its end, and how it gets there, with badly scaled or imperfect objectives.

#include <cmath>
#include <numeric>

#include "support/problems.hpp"

namespace test {
namespace {

using talweg::Cause;
using talweg::Ending;
using talweg::Status;
using testing::HasSubstr;

const Problem banana = valley(4);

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
    speeds().objective(x, gradient);
    return std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
  };
  Recorded by_gradient(speeds(), {"gradient_share=1e-2"});
  EXPECT_EQ(by_gradient.run.run().ending, Ending::gradient_share);
  EXPECT_LT(norm_at(by_gradient.run.point()), 1e-2 * norm_at(speeds().start));
  EXPECT_GT(norm_at(by_gradient.points.rbegin()[1]), 1e-2 * norm_at(speeds().start));

  Recorded by_misfit(speeds(), {"objective_share=1e-3"});
  EXPECT_EQ(by_misfit.run.run().ending, Ending::objective_share);
  EXPECT_EQ(by_misfit.run.report.status, Status::converged);
  EXPECT_LE(by_misfit.values.back(), 1e-3 * by_misfit.values.front());
  EXPECT_GT(by_misfit.values.rbegin()[1], 1e-3 * by_misfit.values.front());
}

TEST(LbfgsSteps, FewSolvesFailInATinyRange) {
  int failures = 0;
  const Objective fragile = [&](const Values& x, Values& gradient) {
    return std::abs(x[0]) > 1e-8 ? (++failures, nan)
                                 : squares({1e18}, {3e-9}, {}).objective(x, gradient);
  };
  Minimization run({fragile, {1e-9}}, {});
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_NEAR(run.point()[0], 3e-9, 1e-16);
  EXPECT_EQ(failures, 0);
}

TEST(LbfgsSteps, ASearchWithoutCurvatureRemembersTheLastLength) {
  // Concave, with slopes that differ so much that the entries reach their bounds one after another.
  const Values weights = sequence(200, [](double i) { return -std::pow(1.03, i); });
  Minimization run({squares(weights, Values(200), {}).objective, Values(200, 0.5), Values(200, 0.1),
                    Values(200, 10)},
                   {});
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

TEST(RanksLbfgsVerdicts, NoticesAnObjectiveThatHasChangedAndThenGoesOnWithIt) {
  for (const int before : {4, 9, 14}) {
    Minimization run(speeds(), {});
    const double best = run.run(before).best_objective;
    const Values moved = times(true_speeds(), 1.1);
    run.problem.objective = squares(Values(20, 1e-11), moved, {}).objective;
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
  EXPECT_EQ(spoiled(noisy(1e-3)).status, Status::converged);
  EXPECT_LT(spoiled(noisy(1e-3)).objective, 1.01);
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

TEST(LbfgsVerdicts, ASmoothedGradientThatVanishesIsNotTakenForAMinimum) {
  for (const ScalarType type : real_types) {
    const talweg::StepReport report =
        Minimization(smoothed_inversion(3), {"", {Kind::box}, 1, true, {type}}).run();
    EXPECT_NE(report.status, Status::converged);
    EXPECT_TRUE(report.running() || report.cause == Cause::wrong_gradient) << report.text();
  }
}

TEST(LbfgsSteps, TheSearchsLengthAndConstantsAreOptions) {
  const auto always_failing = [calls = 0](const Values& x, Values& gradient) mutable {
    return calls++ == 0 ? rosenbrock(x, gradient) : nan;
  };
  EXPECT_EQ(Minimization({always_failing, banana.start}, {"max_line_search=3"}).run().step, 4);
  const talweg::StepReport exact = Minimization(speeds(), {"curvature_condition=0.01"}).run();
  const talweg::StepReport usual = Minimization(speeds(), {}).run();
  EXPECT_GT(exact.step - exact.iterations, usual.step - usual.iterations + 5);
  EXPECT_FAILS(
      Minimization(speeds(),
                   {"curvature_condition=0.1 sufficient_decrease=0.2", {Kind::box}, 1, true}),
      invalid_option, "must be below");
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksLbfgsSteps, ResumesBitForBitThroughKeptTrialsAndEndings) {
  const Folder folder;
  for (const Problem& problem : {smoothed_inversion(8), medium()}) {
    const Minimization::Setup setup{"reproducible=true history=3",
                                    {Kind::box, Kind::replicated, Kind::indexed}};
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
