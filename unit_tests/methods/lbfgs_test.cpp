#include <cmath>

#include "bindings/handle.hpp"
#include "support/mpi_calls.hpp"
#include "support/problems.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using talweg::Ending;
using talweg::Status;
using talweg::StepReport;

/// ½·Σ (i + 1)·(x − target)².
Objective bowl(const Values& target) {
  return [=](const Values& x, Values& gradient) {
    double total = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      gradient[i] = static_cast<double>(i + 1) * (x[i] - target[i]);
      total += gradient[i] * (x[i] - target[i]) / 2;
    }
    return total;
  };
}

double value_at(const Problem& problem, const Values& x) {
  Values gradient(x.size());
  return problem.objective(x, gradient);
}

TEST(RanksLbfgs, SolvesRosenbrocksProblemAndSaysWhyItEnded) {
  Minimization run(valley(2), {"gradient_tolerance=1e-9"});
  const StepReport report = run.run();
  EXPECT_EQ(report.status, Status::converged);
  EXPECT_EQ(report.ending, Ending::gradient_tolerance);
  EXPECT_LE(report.projected_gradient, 1e-9);
  EXPECT_THAT(run.point(), near({1, 1}, 1e-8));
  EXPECT_LT(report.step, 60);
  EXPECT_LT(report.iterations, report.step);
  EXPECT_EQ(Minimization(fenced_valley(12), {"gradient_tolerance=0 objective_tolerance=1e-6"})
                .run()
                .ending,
            Ending::objective_tolerance);

  Problem wrong = valley(2);
  wrong.objective = [](const Values& x, Values& gradient) {
    gradient = {-2 * x[0], -2 * x[1]};
    return x[0] * x[0] + x[1] * x[1];
  };
  Minimization misled(wrong, {});
  EXPECT_EQ(misled.run().ending, Ending::no_progress);
  EXPECT_EQ(misled.report.status, Status::stopped);
  EXPECT_THAT(misled.point(), near(wrong.start, 1e-12));
}

TEST(RanksLbfgs, AcceptedStepsMeetTheStrongWolfeConditions) {
  Minimization run(valley(6), {});
  Values before, slope_before;
  double value_before = 0;
  do {
    const Values x = run.point();
    Values g(x.size());
    const double value = rosenbrock(x, g);
    if (!run.step().accepted && run.report.step > 1) continue;
    double old_slope = 0;
    double new_slope = 0;
    for (std::size_t i = 0; i < before.size(); ++i) {
      old_slope += slope_before[i] * (x[i] - before[i]);
      new_slope += g[i] * (x[i] - before[i]);
    }
    EXPECT_TRUE(before.empty() || value <= value_before + 1e-4 * old_slope);
    EXPECT_LE(std::abs(new_slope), -0.9 * old_slope);
    std::tie(before, slope_before, value_before) = std::tie(x, g, value);
  } while (run.report.running());
  EXPECT_GT(run.report.iterations, 20);
}

TEST(RanksLbfgs, MaximizesInEitherType) {
  const Values target = random_values(12, 3);
  const Objective hill = [&](const Values& x, Values& gradient) {
    const double value = bowl(target)(x, gradient);
    for (double& entry : gradient) entry = -entry;
    return 7 - value;
  };
  Minimization run({hill, Values(12)}, {"maximize=true gradient_tolerance=1e-4",
                                        every_kind,
                                        2,
                                        false,
                                        {ScalarType::float32, ScalarType::float64}});
  EXPECT_EQ(run.run().status, Status::converged);
  EXPECT_THAT(run.point(), near(target, 1e-4));
  EXPECT_NEAR(run.report.objective, 7, 1e-7);
}

TEST(RanksLbfgs, AnObjectiveThatIsAlwaysNanStops) {
  for (const int good : {0, 1}) {
    int calls = 0;
    Problem problem = valley(4);
    problem.objective = [&](const Values& x, Values& gradient) {
      if (calls++ < good) return rosenbrock(x, gradient);
      gradient.assign(4, nan);
      return nan;
    };
    Minimization run(problem, {});
    EXPECT_EQ(run.run(100).status, Status::stopped);
    EXPECT_EQ(run.report.ending, good == 0 ? Ending::failed_start : Ending::no_progress);
    EXPECT_EQ(run.point(), problem.start);
  }
}

TEST(RanksLbfgs, ANonFiniteGradientIsAnErrorOrAFailedEvaluation) {
  Minimization by_default(valley(6), {"", {Kind::replicated}});
  const auto spoiled_step = [&] {
    const double finite = by_default.evaluate();
    by_default.gradients[0].fill(nan);
    return by_default.optimizer.step(finite);
  };
  EXPECT_FAILS(spoiled_step(), nonfinite_gradient, "\"p0\"");  // there is nowhere to back off to
  by_default.run(3);
  EXPECT_FALSE(spoiled_step().accepted);
  EXPECT_EQ(by_default.run().status, Status::converged);

  Minimization run(valley(6), {"nonfinite=error", {Kind::replicated}});
  run.run(3);
  const Values trial = run.point();
  const double value = run.evaluate();
  run.gradients[0].fill(nan);
  EXPECT_FAILS(run.optimizer.step(value), nonfinite_gradient, "\"p0\"");
  EXPECT_EQ(run.point(), trial);
  run.optimizer.set("nonfinite", "skip");
  EXPECT_FALSE(run.optimizer.step(value).accepted);
  EXPECT_EQ(run.run().status, Status::converged);
}

TEST(RanksLbfgs, EndsAtTheLevelOfRoundingAndAtAWallOfFailures) {
  Problem fenced = valley(10);
  fenced.upper = Values(10, 0.8);
  EXPECT_FALSE(
      Minimization(fenced, {"gradient_tolerance=0 objective_tolerance=0"}).run(600).running());

  Problem walled = valley(2);
  walled.objective = [](const Values& x, Values& gradient) {
    return x[0] < 0.5 ? rosenbrock(x, gradient) : nan;
  };
  for (const ScalarType type : real_types) {
    Minimization run(walled, {"", {Kind::box}, 1, true, {type}});
    EXPECT_EQ(run.run(1500).ending, Ending::no_progress);
    EXPECT_LT(run.report.objective, 0.3);
  }
}

TEST(RanksLbfgs, BoundsMayTightenInMidSearch) {
  for (int before = 1; before < 6; ++before) {
    Minimization run({bowl(Values(10, 1)), valley(10).start}, {});
    run.run(before);
    talweg::Parameter x = run.optimizer.parameter("p0");
    before % 2 == 0 ? x.bounds(-2, 0.5) : x.bounds({}, Field(run.pieces[0].shape).fill(0.5));
    EXPECT_EQ(run.run().objective, 55.0 / 8);
    EXPECT_EQ(run.point(), Values(10, 0.5));
  }
  Minimization outside({rosenbrock, {-3, 3}, {-2, -2}}, {"max_evaluations=1"});
  EXPECT_TRUE(std::isnan(outside.run().objective));
}

TEST(RanksLbfgs, AFailedStartKeepsTheBestPoint) {
  Minimization run(valley(4), {"nonfinite=skip", {Kind::replicated}});
  const double best = run.run(10).best_objective;
  run.optimizer.restore_best();
  run.values[0].fill(2);
  run.gradients[0].fill(nan);
  EXPECT_EQ(run.optimizer.step(1e3).ending, Ending::failed_start);
  EXPECT_EQ(value_at(run.problem, run.point()), best);
  if (ranks() == 1) return;
  if (rank() == 0) run.optimizer.restart();
  EXPECT_FAILS(run.step(), ranks_disagree, "restarts");
}

TEST(RanksLbfgs, AnyBudgetLeavesThePointThatItReports) {
  const Problem problem = valley(2);
  for (int budget = 1; budget <= 30; ++budget) {
    Minimization run(problem, {"max_evaluations=" + std::to_string(budget)});
    EXPECT_EQ(run.run().ending, Ending::max_evaluations);
    EXPECT_EQ(run.report.step, budget);
    EXPECT_EQ(run.report.objective, value_at(problem, run.point()));
    EXPECT_LE(run.report.objective, value_at(problem, problem.start));

    Minimization cut_short(problem, {});
    const double best = cut_short.run(budget).best_objective;
    cut_short.optimizer.restore_best();
    EXPECT_EQ(best, value_at(problem, cut_short.point()));
  }
}

TEST(RanksLbfgs, ALinearObjectiveEndsAtTheCorner) {
  const Objective slope = [](const Values& x, Values& gradient) {
    gradient = {1, -1e-3, 50};
    return x[0] - 1e-3 * x[1] + 50 * x[2];
  };
  Minimization run({slope, {0, 0, 0}}, {});
  run.optimizer.parameter("p0").bounds(-3, 700);
  EXPECT_EQ(run.run(50).status, Status::converged);
  EXPECT_EQ(run.point(), Values({-3, 700, -3}));
}

TEST(RanksLbfgs, ObjectivesThatDifferInTheLastBitDecideAlike) {
  for (const char* reduction : {"none", "mean"}) {
    Minimization run(
        valley(6),
        {std::string("gradient_tolerance=0 objective_tolerance=0 gradient_reduction=") + reduction,
         {Kind::replicated, Kind::box}});
    do {
      const double value = run.evaluate() + 1;
      run.report = run.optimizer.step(rank() % 2 == 0 ? value : std::nextafter(value, 0));
      ASSERT_TRUE(same_everywhere({run.report.objective, 1.0 * run.report.accepted,
                                   static_cast<double>(run.report.ending)}));
    } while (run.report.running() && run.report.step < 150);
    EXPECT_TRUE(same_everywhere(run.values[0].get()));
    EXPECT_NEAR(run.report.best_objective, 1, 1e-12);
  }
}

TEST(RanksLbfgs, ASteadyStepAllocatesNothingAndKeepsFewVectors) {
  Minimization run(fenced_valley(24), {"history=3", {Kind::replicated}});
  for (run.run(2); run.optimizer.step_count() < 12;) {
    const double value = run.evaluate();
    const Values gradient = run.gradients[0].get();
    const auto step = [&] { run.optimizer.step(value); };
    if (run.optimizer.step_count() % 2 == 0 && copies_allocate_nothing()) {
      EXPECT_EQ(heap_allocations(step), 0);
    } else {
      EXPECT_THAT(kokkos_calls(step).allocations, testing::IsEmpty());
    }
    EXPECT_EQ(run.gradients[0].get(), gradient);
  }
  EXPECT_EQ(run.optimizer.state_bytes(), (2 * 3 + 5) * 24 * 8);
}

TEST(RanksLbfgs, AHistoryOfFloatsTakesLessMemoryAndTheSameStepsInAnyUnits) {
  for (const auto& units : {std::pair{1.0, 1.0}, std::pair{1e-50, 1e20}, std::pair{1e45, 1e-30}}) {
    const double length = units.first;
    const double size = units.second;
    const Problem plain = valley(2500);
    const Problem problem{[&](const Values& x, Values& gradient) {
                            const double value = plain.objective(times(x, 1 / length), gradient);
                            gradient = times(gradient, size / length);
                            return size * value;
                          },
                          times(plain.start, length)};
    Minimization doubles(problem, {"history=5", {Kind::replicated}});
    Minimization floats(problem, {"history=5 history_precision=float", {Kind::replicated}});
    EXPECT_EQ(floats.run(14).iterations, doubles.run(14).iterations);
    EXPECT_GT(floats.report.iterations, 6);
    EXPECT_THAT(times(floats.point(), 1 / length), near(times(doubles.point(), 1 / length), 1e-4));
    EXPECT_EQ(floats.optimizer.state_bytes(), (5 + 7) * 2500 * 8);
  }
}

#ifdef TALWEG_ENABLE_MPI
TEST(RanksLbfgs, AllreducesDoNotGrowWithTheHistory) {
  for (const int history : {2, 20}) {
    Minimization run(fenced_valley(48),
                     {"history=" + std::to_string(history), {Kind::box, Kind::indexed}});
    for (run.run(2); run.optimizer.step_count() < 30;) {
      const double value = run.evaluate();
      EXPECT_LE(mpi_calls([&] { run.optimizer.step(value); }).calls["Allreduce"], 8);
    }
  }
}

TEST(RanksLbfgs, APreconditionerAddsFewAllreduces) {
  Minimization run(fenced_valley(48), {"", {Kind::box, Kind::indexed}});
  run.optimizer.preconditioner([](const std::map<std::string, talweg::ProductArrays>& arrays) {
    for (const auto& [name, own] : arrays) talweg::copy(Space(), own.product, own.direction);
  });
  for (run.run(2); run.optimizer.step_count() < 30;) {
    const double value = run.evaluate();
    EXPECT_LE(mpi_calls([&] { run.optimizer.step(value); }).calls["Allreduce"], 11);
  }
}
#endif

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksLbfgs, RefusesACheckpointWithAnotherHistory) {
  const Folder folder;
  Minimization saved(valley(4), {"history=3"});
  saved.run(5);
  saved.optimizer.save(folder / "5");
  EXPECT_FAILS(Minimization(valley(4), {"history=4"}).optimizer.load(folder / "5"),
               checkpoint_mismatch, "history");
}
#endif

/// ½∫(u − cos 3x)²·(1 + x) + ¼∫u⁴ on nodes that crowd towards 0, with lumped masses.
Problem graded_fit(int nodes, bool weighted) {
  Values place, mass;
  for (int i = 0; i < nodes; ++i) {
    place.push_back(std::pow((i + 0.5) / nodes, 2));
    mass.push_back((2.0 * i + 1) / nodes / nodes);
  }
  const Objective objective = [=](const Values& u, Values& gradient) {
    double total = 0;
    for (int i = 0; i < nodes; ++i) {
      const double gap = u[i] - std::cos(3 * place[i]);
      gradient[i] = mass[i] * ((1 + place[i]) * gap + std::pow(u[i], 3));
      total += mass[i] * ((1 + place[i]) * gap * gap / 2 + std::pow(u[i], 4) / 4);
    }
    return total;
  };
  return {objective, Values(nodes), Values(nodes, -0.5), {}, weighted ? mass : Values()};
}

TEST(Lbfgs, WeightsKeepIterationsLevelUnderRefinement) {
  const auto iterations = [](int nodes, bool weighted) {
    Minimization exact(graded_fit(nodes, true), {"gradient_tolerance=1e-9 objective_tolerance=0"});
    const double least = exact.run().objective;
    Minimization run(graded_fit(nodes, weighted), {"gradient_tolerance=0 objective_tolerance=0"});
    while (run.step().best_objective > least + 1e-12 && run.report.running()) {
    }
    return run.report.iterations;
  };
  EXPECT_LE(iterations(1024, true), iterations(16, true) + 2);
  EXPECT_GT(iterations(128, false), 2 * iterations(16, false));
  EXPECT_GT(iterations(1024, false), 2 * iterations(128, false));
}

TEST(RanksLbfgs, TheCallersPreconditionerTakesOutTheCurvature) {
  const Values target = random_values(50, 4);
  Minimization run({bowl(target), Values(50)}, {});
  bool throws = false;
  run.optimizer.preconditioner([&](const std::map<std::string, talweg::ProductArrays>& arrays) {
    if (throws && rank() == ranks() - 1) throw std::runtime_error("no multigrid");
    const Field own(run.pieces[0].shape);
    talweg::copy(Space(), own, arrays.at("p0").direction);
    Values values = own.get();
    for (std::size_t i = 0; i < values.size(); ++i)
      values[i] /= static_cast<double>(run.pieces[0].elements[i] + 1);
    talweg::copy(Space(), arrays.at("p0").product, own.set(values));
  });
  throws = true;
  EXPECT_FAILS(run.step(), internal, "no multigrid");
  EXPECT_EQ(run.point(), Values(50));
  throws = false;
  EXPECT_LE(run.run().iterations, 3);
  EXPECT_THAT(run.point(), near(target, 1e-10));
}

TEST(RanksLbfgs, TakesOverFromAdam) {
  Minimization run(fenced_valley(12),
                   {"method=adam lr=0.05 clip_norm=10 schedule=cosine decay_steps=20", every_kind});
  run.run(20);
  Problem from_there = run.problem;
  from_there.start = run.point();
  run.optimizer.restart("method=lbfgs");
  Minimization fresh(from_there, {"", every_kind});
  EXPECT_EQ(run.run().step, fresh.run().step + 20);
  EXPECT_EQ(run.report.status, Status::converged);
  EXPECT_EQ(run.point(), fresh.point());
}

TEST(RanksLbfgs, MistakesAreNamed) {
  const auto after = [](const std::function<void(Optimizer&)>& mistake) {
    Minimization run(valley(4), {"", {Kind::replicated, Kind::replicated}});
    mistake(run.optimizer);
    run.step();
  };
  EXPECT_FAILS(after([](Optimizer& o) { o.step(); }), invalid_argument, "step(objective)");
  EXPECT_FAILS(after([](Optimizer& o) { o.set("clip_norm", 1); }), invalid_option, "clip_norm");
  EXPECT_FAILS(after([](Optimizer& o) { o.parameter("p1").options("method=adam"); }),
               invalid_option, "\"p1\"", "whole optimizer");
  EXPECT_FAILS(after([](Optimizer& o) { o.parameter("p1").gradient_present(false); }),
               invalid_argument, "equal bounds");
  EXPECT_FAILS(after([](Optimizer& o) {
                 o.parameter("p1").weights(Field::of({1, 0}));
               }),
               invalid_argument, "above 0");
  EXPECT_FAILS(after([](Optimizer& o) {
                 o.step(1);
                 o.add("late", Field({2}), Field({2}));
               }),
               invalid_argument, "restart()");
}

TEST(RanksLbfgs, WorksFromC) {
  struct Bowl {
    double x = 5, slope = 0;
  } state;
  const auto evaluate = [](void* context, double* value) {
    auto& [x, slope] = *static_cast<Bowl*>(context);
    slope = 2 * (x - 3);
    *value = (x - 3) * (x - 3);
    return 0;
  };
  const Handle optimizer = create_on_world("method=adam");
  const double weight = 2;
  double value = 0;
  int passed = 0;
  EXPECT_OK(talweg_add(optimizer.get(), "x", TALWEG_FLOAT64, 0, nullptr, &state.x, &state.slope));
  EXPECT_OK(talweg_restart(optimizer.get(), "method=lbfgs"));
  EXPECT_OK(talweg_set_weights(optimizer.get(), "x", &weight));
  evaluate(&state, &value);
  EXPECT_OK(talweg_taylor_test(optimizer.get(), evaluate, &state, nullptr, &passed, nullptr));
  EXPECT_EQ(passed, 1);
  EXPECT_OK(talweg_taylor_verdict(optimizer.get(), &passed, &value, nullptr));
  EXPECT_EQ(passed, TALWEG_TAYLOR_PASSED);
  EXPECT_NEAR(value, 1, 1e-9);
  EXPECT_OK(talweg_set_scale(optimizer.get(), "x", &weight));
  int count = 0;
  const double* remainders = nullptr;
  EXPECT_OK(talweg_taylor_report(optimizer.get(), &count, nullptr, &remainders, nullptr, nullptr));
  ASSERT_GT(count, 1);
  EXPECT_NEAR(remainders[0] / remainders[1], 4, 1e-3);
  for (int status = TALWEG_RUNNING; status == TALWEG_RUNNING;) {
    evaluate(&state, &value);
    ASSERT_EQ(talweg_step(optimizer.get(), &value, &status), 0);
  }
  EXPECT_OK(talweg_restore_best(optimizer.get()));
  EXPECT_OK(talweg_report(optimizer.get(), "ending", &value));
  EXPECT_EQ(value, TALWEG_ENDING_GRADIENT_TOLERANCE);
  int constant = -1;
  EXPECT_OK(talweg_ending(optimizer.get(), &constant));
  EXPECT_EQ(constant, TALWEG_ENDING_GRADIENT_TOLERANCE);
  EXPECT_OK(talweg_cause(optimizer.get(), &constant));
  EXPECT_EQ(constant, TALWEG_CAUSE_NONE);
  EXPECT_NEAR(state.x, 3, 1e-12);
  const char* text = nullptr;
  EXPECT_OK(talweg_report_text(optimizer.get(), &text));
  EXPECT_THAT(text, testing::StartsWith("Converged (gradient_tolerance)"));
  EXPECT_STREQ(talweg_cause_name(TALWEG_CAUSE_ROUGH_OBJECTIVE), "rough_objective");
  EXPECT_STREQ(talweg_ending_name(TALWEG_ENDING_OBJECTIVE_CHANGED), "objective_changed");
}

}  // namespace
}  // namespace test
