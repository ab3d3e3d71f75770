// How fits go and end, beyond what every solver promises.

#include <cmath>
#include <set>

#include "support/device.hpp"
#include "support/fitting.hpp"
#include "support/mpi_calls.hpp"
#include "support/problems.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using talweg::Cause;
using talweg::Ending;
using talweg::Status;
using testing::Pointwise;

RowProblem one_row(double (*value)(double), double (*slope)(double), double start) {
  return {[=](const Values& x, std::int64_t, Values& d) { return d[0] = slope(x[0]), value(x[0]); },
          1,
          {start}};
}

TEST(FitEndings, NeitherUnitsNorAConstantChangeTheVerdictOrTheAnswer) {
  for (const double constant : {0.0, 3.0, 1e5}) {
    RowProblem fenced = valley_rows(2, constant);
    fenced.lower = {-2, -2};
    fenced.upper = {0.5, 2};
    RowProblem from_zero = valley_rows(2, constant);
    from_zero.start = {0, 0};
    for (const auto& [problem, answer] : std::vector<std::pair<RowProblem, Values>>{
             {valley_rows(2, constant), {1, 1}}, {from_zero, {1, 1}}, {fenced, {0.5, 0.25}}}) {
      for (const auto& [factor, first, second] :
           std::vector<std::array<double, 3>>{{1, 1, 1}, {1e-10, 1e6, 1e-9}, {1e10, 1e-20, 1e20}}) {
        Fitting fit(rows_in_units(problem, factor, {first, second}), {"", true});
        EXPECT_EQ(fit.run().status, Status::converged) << constant << " " << factor;
        EXPECT_THAT((Values{fit.point()[0] / first, fit.point()[1] / second}), near(answer, 1e-6));
        EXPECT_LT(fit.report.evaluations, 100);
      }
    }
  }
}

TEST(FitEndings, ALargeOffsetDoesNotEndItEarly) {
  RowProblem late = decay_rows(0.01);
  late.row = [inner = late.row](Values x, std::int64_t r, Values& derivatives) {
    x[1] -= 1e9;
    return inner(x, r, derivatives);
  };
  late.start[1] += 1e9;
  Fitting plain(decay_rows(0.01), {"", true});
  plain.run();
  for (const std::string way : {"on_request", "forward_differences", "central_differences"}) {
    Fitting fit(late, {"derivatives=" + way, true});
    fit.evaluate(true);
    EXPECT_TRUE(fit.optimizer.check_jacobian([&] { fit.evaluate(false); }).passed);
    EXPECT_EQ(fit.run().status, Status::converged) << way;
    EXPECT_NEAR(fit.point()[1] - 1e9, plain.point()[1], 1e-4) << way;
  }
}

TEST(FitEndings, AStartAtTheMinimumIsConvergence) {
  for (const ScalarType type : real_types) {
    for (const double noise : {0.0, 0.1}) {
      RowProblem problem = decay_rows(noise);
      Fitting first(problem, {"", true, type});
      EXPECT_EQ(first.run().status, Status::converged);
      problem.start = first.point();
      Fitting again(problem, {"", true, type});
      EXPECT_EQ(again.run().status, Status::converged);
      EXPECT_LT(again.report.evaluations, 8);
    }
  }
}

TEST(FitEndings, AMinimumWhereTheJacobianIsSingularIsConvergence) {
  Fitting square(one_row([](double x) { return 1 + x * x; }, [](double x) { return 2 * x; }, 3),
                 {"", true});
  EXPECT_EQ(square.run().status, Status::converged);
  EXPECT_NEAR(square.point()[0], 0, 1e-6);

  const auto freudenstein = [](const Values& x, std::int64_t r, Values& d) {
    const double y = x[1];
    d = {1, r == 0 ? (10 - 3 * y) * y - 2 : (3 * y + 2) * y - 14};
    return x[0] + (r == 0 ? ((5 - y) * y - 2) * y - 13 : ((y + 1) * y - 14) * y - 29);
  };
  Fitting roth({freudenstein, 2, {0.5, -2}}, {"", true});
  EXPECT_EQ(roth.run().status, Status::converged);
  EXPECT_NEAR(2 * roth.report.objective, 48.9842536792, 1e-8);
}

TEST(FitEndings, LargeResidualsAndPoorStartsStillLeadToTheMinimum) {
  const auto brown_dennis = [](const Values& x, std::int64_t r, Values& d) {
    const double t = static_cast<double>(r + 1) / 5;
    const double u = x[0] + t * x[1] - std::exp(t);
    const double v = x[2] + x[3] * std::sin(t) - std::cos(t);
    return d = {2 * u, 2 * u * t, 2 * v, 2 * v * std::sin(t)}, u * u + v * v;
  };
  Fitting large({brown_dennis, 20, {25, 5, -5, -1}}, {"", true});
  EXPECT_EQ(large.run(400).status, Status::converged);
  EXPECT_NEAR(2 * large.report.objective, 85822.2016, 1e-3);

  for (const Values& start : {Values{1e-3, 1, 1}, Values{1, 1, 1e-14}}) {
    for (const std::string way : {"on_request", "forward_differences"}) {
      RowProblem problem = decay_rows(0);
      problem.start = start;
      Fitting fit(problem, {"derivatives=" + way, true});
      EXPECT_EQ(fit.run(300).status, Status::converged);
      EXPECT_THAT(fit.point(), near({2, 1.5, 0.5}, 1e-6));
    }
  }
}

TEST(FitEndings, EveryTrialIsFeasibleAndTheEndMeetsTheConditionsOfAMinimum) {
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    const auto size = static_cast<std::int64_t>(1 + seed % 6);
    RowProblem problem = linear_rows(static_cast<std::int64_t>(1 + seed % 9), size, seed);
    problem.start = random_values(size, seed + 3000);
    problem.lower = times(random_values(size, seed + 1000), 1 / 3.0);
    problem.upper = random_values(size, seed + 2000);
    for (int i = 0; i < size; ++i)
      problem.upper[i] = problem.lower[i] + ((seed + i) % 5 == 0 ? 0 : std::abs(problem.upper[i]));
    Fitting fit(problem, {seed % 4 == 3 ? "derivatives=central_differences" : "", true});
    do {
      fit.step();
      ASSERT_THAT(fit.point(), Pointwise(testing::Ge(), problem.lower)) << seed;
      ASSERT_THAT(fit.point(), Pointwise(testing::Le(), problem.upper)) << seed;
    } while (fit.report.running());
    ASSERT_EQ(fit.report.status, Status::converged) << seed;
    for (int i = 0; i < size; ++i) {
      for (const double move : {-1e-5, 1e-5}) {
        Values beside = fit.point();
        beside[i] = std::clamp(beside[i] + move, problem.lower[i], problem.upper[i]);
        ASSERT_GE(problem.objective(beside), fit.report.objective - 1e-13) << seed;
      }
    }
  }
}

TEST(FitEndings, NoTrialGoesBeyondMaxStepOrRepeatsWithoutNeed) {
  for (const ScalarType type : real_types) {
    Fitting fit(valley_rows(2), {"max_step=0.07", true, type});
    Values accepted = fit.point();
    std::set<Values> evaluated;
    do {
      const Values at = fit.point();
      // It asks for a Jacobian only at the start, and at a point that has proved to be lower.
      const bool is_new = evaluated.insert(at).second;
      ASSERT_EQ(fit.optimizer.wants_derivatives(), !is_new || evaluated.size() == 1);
      ASSERT_TRUE(is_new || fit.problem.objective(at) < fit.problem.objective(accepted));
      if (fit.step().accepted) accepted = at;
      ASSERT_LE(longest_move(accepted, fit.point(), 0, 2), 0.07);
    } while (fit.report.running());
    EXPECT_THAT(fit.point(), near({1, 1}, 1e-4));
    EXPECT_EQ(fit.report.jacobians, fit.jacobians);
  }
}

TEST(RanksFitEndings, BacksOffWhereTheResidualsOrTheJacobianFail) {
  for (const bool in_jacobian : {false, true}) {
    for (int failing = 2; failing < 9; ++failing) {
      RowProblem fragile = valley_rows(2);
      int steps = 0;
      fragile.row = [&, inner = fragile.row](const Values& x, std::int64_t r, Values& d) {
        const double residual = inner(x, r, d);
        if (r == 1 && (steps == failing || steps == failing + 1)) d[0] = nan;
        return std::isnan(d[0]) && !in_jacobian ? inf : residual;
      };
      Fitting fit(fragile, {});
      while (++steps < 200 && fit.step().running()) {
      }
      EXPECT_EQ(fit.report.status, Status::converged);
      EXPECT_THAT(fit.point(), near({1, 1}, 1e-6));
    }
  }
}

TEST(FitEndings, SaysWhyItHasStopped) {
  const auto stop = [](const RowProblem& problem) {
    Fitting fit(problem, {"", true});
    EXPECT_EQ(fit.run().status, Status::stopped) << fit.report.text();
    EXPECT_NEAR(fit.report.objective, problem.objective(fit.point()), 1e-12);
    return fit.report.cause;
  };
  RowProblem misled = decay_rows(0.1);
  misled.row = [inner = misled.row](const Values& x, std::int64_t r, Values& d) {
    const double residual = inner(x, r, d);
    return d = times(d, -1), residual;
  };
  EXPECT_EQ(stop(misled), Cause::wrong_gradient);
  misled.row = [inner = decay_rows(0.1).row](const Values& x, std::int64_t r, Values& d) {
    const double residual = inner(x, r, d);
    return d[1] *= 1000, residual;
  };
  EXPECT_EQ(stop(misled), Cause::wrong_gradient);
  EXPECT_EQ(stop(one_row([](double x) { return x > 2 ? x : nan; }, [](double) { return 1.0; }, 3)),
            Cause::failed_evaluations);
  EXPECT_EQ(stop(one_row([](double x) { return 1 + std::exp(-x); },
                         [](double x) { return -std::exp(-x); }, 1)),
            Cause::no_effect);
  EXPECT_EQ(stop(one_row([](double x) { return x; }, [](double) { return 0.0; }, 1)),
            Cause::wrong_gradient);
  EXPECT_EQ(Fitting(one_row(std::exp, std::exp, nan), {"", true}).run().ending,
            Ending::failed_start);
}

TEST(FitEndings, NoticesAnotherObjectiveAndCarriesOnWithIt) {
  double offset = 0;
  RowProblem moving = decay_rows(0.01);
  moving.row = [&, inner = moving.row](const Values& x, std::int64_t r, Values& d) {
    return inner(x, r, d) - offset;
  };
  Fitting fit(moving, {"", true});
  fit.run(5);
  ASSERT_FALSE(fit.optimizer.wants_derivatives());
  offset = 10;
  EXPECT_EQ(fit.run().ending, Ending::objective_changed);
  EXPECT_EQ(fit.run().status, Status::converged);
  EXPECT_NEAR(fit.point()[2], 10.5, 0.02);

  fit.optimizer.restart();
  fit.problem.rows = 30;
  fit.step();
  fit.problem.rows = 20;
  EXPECT_EQ(fit.run().status, Status::converged);
  EXPECT_EQ(fit.optimizer.uncertainty().degrees_of_freedom, 17);
}

TEST(FitEndings, AnyBudgetOrRestoreLeavesTheBestPoint) {
  for (const std::string derivatives : {"on_request", "always", "forward_differences"}) {
    for (int budget = 1; budget <= 12; ++budget) {
      const std::string options = "derivatives=" + derivatives;
      Fitting fit(valley_rows(2), {options + " max_evaluations=" + std::to_string(budget), true});
      EXPECT_EQ(fit.run().ending, Ending::max_evaluations);
      EXPECT_EQ(fit.report.evaluations, budget);
      EXPECT_NEAR(fit.report.objective, fit.problem.objective(fit.point()), 1e-13) << budget;

      Fitting restored(valley_rows(2), {options, true});
      restored.run(budget);
      restored.optimizer.restore_best();
      EXPECT_EQ(restored.point(), fit.point()) << derivatives << budget;
      EXPECT_EQ(restored.run().status, Status::converged);
    }
  }
}

TEST(FitEndings, NamedTolerancesEndItSooner) {
  Fitting plain(decay_rows(0.1), {"", true});
  plain.run();
  for (const std::string name : {"gradient_tolerance", "gradient_share", "objective_share",
                                 "objective_tolerance", "step_tolerance"}) {
    Fitting fit(decay_rows(0.1), {name + "=0.1", true});
    EXPECT_EQ(name_of(fit.run().ending), name);
    EXPECT_LT(fit.report.evaluations, plain.report.evaluations);
  }
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksFitEndings, ResumesBitForBitAfterEveryStepAndOnOtherRanks) {
  const Folder folder;
  for (const std::string options : {"", "factorization=cholesky max_corrections=0", "form=rows",
                                    "derivatives=forward_differences"}) {
    RowProblem problem = valley_rows(2, options == "form=rows" ? 0 : 1);
    problem.upper = {0.9, inf};
    Fitting straight(problem, {options});
    for (int step = 0; straight.report.running(); ++step) {
      straight.step();
      Fitting resumed(problem, {options});
      if (step > 0) resumed.optimizer.load(folder / "last.h5");
      ASSERT_EQ(resumed.step().ending, straight.report.ending) << options << step;
      ASSERT_EQ(resumed.point(), straight.point()) << options << step;
      ASSERT_EQ(resumed.optimizer.request(), straight.optimizer.request());
      resumed.optimizer.save(folder / "last.h5");
      if (step % 3 == 0 && step < 15 && rank() == 0) {
        Fitting moved(problem, {options, true});
        moved.optimizer.load(folder / "last.h5");
        EXPECT_EQ(moved.run().status, Status::converged);
        EXPECT_THAT(moved.point(), near({0.9, 0.81}, 1e-7));
      }
      barrier();
    }
    EXPECT_EQ(straight.report.status, Status::converged);
  }
}

TEST(RanksFitEndings, ACheckpointGivesTheAcceptedPointAndTheStandardErrors) {
  const Folder folder;
  Fitting fit(decay_rows(0.1), {});
  fit.run(2);
  const Values accepted = fit.point();
  fit.run(3);
  fit.optimizer.save(folder / "trial.h5");
  fit.run();
  fit.optimizer.save(folder / "end.h5");
  Fitting other(decay_rows(0.1), {"", true});
  other.optimizer.load_parameters(folder / "trial.h5");
  EXPECT_EQ(other.point(), accepted);
  other.optimizer.load(folder / "end.h5");
  EXPECT_EQ(other.optimizer.uncertainty().covariance, fit.optimizer.uncertainty().covariance);
}
#endif

TEST(RanksFitEndings, AStepAllocatesNothingAndItsWaitsAndCollectivesDoNotGrow) {
  for (const std::int64_t size : {4, 60}) {
    Fitting fit(valley_rows(size), {"max_step=0.05"});
    for (fit.run(6); fit.optimizer.step_count() < 18;) {
      fit.evaluate(fit.optimizer.wants_derivatives());
      const auto step = [&] { fit.optimizer.step(); };
      if (fit.optimizer.step_count() % 3 == 0) {
        EXPECT_THAT(kokkos_calls(step).allocations, testing::IsEmpty());
#ifdef TALWEG_ENABLE_MPI
      } else if (fit.optimizer.step_count() % 3 == 1) {
        EXPECT_LE(mpi_calls(step).calls["Allreduce"], 10);
#endif
      } else {
        EXPECT_LE(DeviceCounts::of(step).waits, 24);
      }
    }
  }
}

}  // namespace
}  // namespace test
