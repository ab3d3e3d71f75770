// Declaring constraints, reducing them over ranks, and testing their gradients.

#include "bindings/handle.hpp"
#include "support/constrained_problems.hpp"

namespace test {
namespace {

TEST(RanksConstraints, MethodsThatCannotTakeThemNameThoseThatCan) {
  for (const std::string method : {"adam", "lbfgs", "gauss_newton"}) {
    Minimization run(two_balls(), {"method=" + method, {Kind::replicated}});
    EXPECT_FAILS(run.step(), invalid_argument, method, "\"first\"", "method=mma or method=sqp");
    run.optimizer.restart("method=sqp");
    EXPECT_EQ(run.run().status, talweg::Status::converged);
  }
  Minimization run(two_balls(), {"method=mma"});
  run.optimizer.constraint("second").bounds(9, 9);
  EXPECT_FAILS(run.step(), invalid_argument, "equality constraint \"second\"", "needs method=sqp");
}

TEST(RanksConstraints, AStepWithoutAValueOrAGradientIsRefusedAndLosesNothing) {
  Minimization run(two_balls(), {"method=mma"});
  run.step();
  const Values before = run.point();
  EXPECT_FAILS(run.optimizer.step(run.evaluate()), invalid_argument, "\"first\" has no value");
  EXPECT_EQ(run.point(), before);
  EXPECT_TRUE(run.optimizer.step(nan).running());  // a failed simulation has no values to give
  EXPECT_EQ(run.run().status, talweg::Status::converged);

  run.optimizer.restart();
  run.optimizer.add_constraint("bare", 0, 1).value(0.5);
  EXPECT_FAILS(run.step(), invalid_argument, "\"bare\" has neither a gradient nor coefficients");
}

TEST(Constraints, BadDeclarationsAreRefusedByName) {
  Minimization run(two_balls(), {"method=sqp", {Kind::replicated}, 1, true});
  Optimizer& optimizer = run.optimizer;
  const Field array = Field({1, 3}).fill(1);
  EXPECT_FAILS(optimizer.add_constraint("first", 0, 1), invalid_argument, "already");
  EXPECT_FAILS(optimizer.add_constraint("empty", 1, 0), invalid_argument, "\"empty\"", "[1, 0]");
  EXPECT_FAILS(optimizer.add_constraint("empty", nan, 0), invalid_argument, "no finite number");
  EXPECT_FAILS(optimizer.constraint("frist"), invalid_argument, "did you mean \"first\"");
  talweg::Constraint first = optimizer.constraint("first");
  EXPECT_FAILS(first.gradient("p0", Field({4})), invalid_argument, "\"first\" by \"p0\"");
  EXPECT_FAILS(first.coefficients("p0", array), invalid_argument, "has a gradient");
  talweg::Constraint linear = optimizer.add_constraint("linear", 0, 100);
  EXPECT_FAILS(linear.coefficients("p0", Field({1, 3}).fill(nan)), invalid_argument, "finite");
  linear.coefficients("p0", array);
  array.fill(nan);  // they have been copied
  EXPECT_FAILS(linear.value(1), invalid_argument, "works out its value");
  EXPECT_FAILS(linear.gradient("p0", array), invalid_argument, "takes no gradient");
  const talweg::StepReport kept = run.step();
  EXPECT_FAILS(optimizer.add_constraint("late", 0, 1), invalid_argument, "restart()");
  EXPECT_EQ(run.run().status, talweg::Status::converged);
  EXPECT_EQ(kept.constraints["linear"].value, 9);
  EXPECT_FAILS(kept.constraints["none"], invalid_argument, "\"none\"");

  optimizer.restart();
  for (int k = 3; k < 2000; ++k) optimizer.add_constraint(std::to_string(k), 0, 1);
  EXPECT_FAILS(optimizer.add_constraint("more", 0, 1), invalid_argument, "2000");
}

TEST(RanksConstraints, RanksMustAgreeOnLimitsAndCoefficients) {
  if (ranks() == 1) GTEST_SKIP();
  Minimization run(two_balls(), {"method=mma", {Kind::replicated}});
  run.optimizer.constraint("first").bounds(-inf, 9 + rank());
  EXPECT_FAILS(run.step(), ranks_disagree, "constraint \"first\"");
  run.optimizer.constraint("first").bounds(-inf, 9);
  run.optimizer.add_constraint("linear", 0, 1).coefficients("p0", Field({1, 3}).fill(rank()));
  EXPECT_FAILS(run.step(), ranks_disagree, "coefficients");
}

/// Each rank has an uneven share of every function, and only the last has a gradient of the second
/// constraint. Two parameters of two types share the entries.
TEST(RanksConstraints, ValuesAndGradientsAreReducedAsTheObjectivesAre) {
  const Problem problem = two_balls();
  const bool is_last = rank() == ranks() - 1;
  for (const std::string options :
       {"method=mma gradient_reduction=sum bucket_bytes=8", "method=sqp gradient_reduction=mean",
        "method=mma gradient_reduction=mean shard_state=true"}) {
    const double times_total = options.find("mean") == std::string::npos ? 1 : ranks();
    const double share = times_total * (rank() + 1) / (ranks() * (ranks() + 1) / 2.0);
    const auto pair = [] {
      return std::array{Field({2}, ScalarType::float64, Layout::gapped),
                        Field({1}, ScalarType::float32)};
    };
    const auto set = [](const auto& fields, const Values& all) {
      fields[0].set({all[0], all[1]});
      fields[1].set({all[2]});
    };
    const auto x = pair();
    const std::array gradients{pair(), pair(), pair()};
    set(x, problem.start);
    Optimizer optimizer(Space(), world(), options);
    for (const Limit& limit : problem.constraints)
      optimizer.add_constraint(limit.name, limit.lower, limit.upper);
    for (const std::size_t k : {0, 1}) {
      const std::string name = k == 0 ? "a" : "b";
      optimizer.add(name, x[k], gradients[0][k]).bounds(0, 5);
      optimizer.constraint("first").gradient(name, gradients[1][k]);
      if (is_last) optimizer.constraint("second").gradient(name, gradients[2][k]);
    }
    Values point;
    const auto evaluate = [&](const Objective& function, std::size_t k, double own_share) {
      Values gradient(3);
      const double value = function(point, gradient);
      set(gradients[k], times(gradient, own_share));
      return own_share * value;
    };
    talweg::StepReport report;
    while (report.running()) {
      point = {x[0].get()[0], x[0].get()[1], x[1].get()[0]};
      optimizer.constraint("first").value(evaluate(problem.constraints[0].function, 1, share));
      optimizer.constraint("second").value(
          evaluate(problem.constraints[1].function, 2, is_last ? times_total : 0));
      report = optimizer.step(evaluate(problem.objective, 0, share));
    }
    EXPECT_EQ(report.status, talweg::Status::converged) << options;
    EXPECT_THAT(point, near(two_balls_answer, 2e-4));
    EXPECT_NEAR(report.constraints["second"].multiplier, 0.7596, 1e-3);
  }
}

TEST(RanksConstraints, ATaylorTestNamesTheConstraintWhoseGradientIsWrong) {
  for (const double error : {1.0, 1.1}) {
    Problem problem = budgets(24);
    Objective& squares = problem.constraints[3].function;
    squares = [error, sound = squares](const Values& x, Values& g) { return sound(x, g) / error; };
    Minimization run(problem, {"method=mma", every_kind, 2});
    const auto evaluate = [&] {
      run.give_constraints(false);
      Values unused(24);
      return problem.objective(run.point(), unused);
    };
    run.evaluate();
    run.give_constraints();
    const talweg::TaylorReport report = run.optimizer.taylor_test(evaluate);
    EXPECT_EQ(report.passed, error == 1);
    EXPECT_EQ(report.own_verdict, talweg::TaylorVerdict::passed);
    ASSERT_EQ(report.constraints.size(), 3U);
    EXPECT_TRUE(report.constraints[0].passed);
    EXPECT_NEAR(report.constraints[2].slope_ratio(), error, 1e-6);
    EXPECT_THAT(report.text(),
                testing::HasSubstr(error == 1 ? "agrees with constraint \"squares\""
                                              : "not agree with constraint \"squares\""));
    EXPECT_FAILS(run.optimizer.taylor_test([] { return 0.0; }), invalid_argument, "\"range\"");
    EXPECT_EQ(run.point(), problem.start);
  }
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksConstraints, ACheckpointOfOtherConstraintsIsRefused) {
  const Folder folder;
  Minimization saved(two_balls(), {"method=mma"});
  saved.run(3);
  saved.optimizer.save(folder / "run.h5");
  Problem renamed = two_balls();
  renamed.constraints[1].name = "other";
  Minimization run(renamed, {"method=mma"});
  EXPECT_FAILS(run.optimizer.load(folder / "run.h5"), checkpoint_mismatch, "first, second",
               "first, other");
}
#endif

TEST(RanksConstraints, FindTheNearestPointFromC) {
  const Handle handle = create_on_world("method=sqp");
  talweg_optimizer* opt = handle.get();
  const std::int64_t size = 2;
  std::array<double, 2> x{3, 1};
  std::array<double, 2> gradient{};
  std::array<double, 2> of_product{};
  const std::array<double, 2> difference{1, -1};
  EXPECT_OK(talweg_add(opt, "x", TALWEG_FLOAT64, 1, &size, x.data(), gradient.data()));
  EXPECT_OK(talweg_add_constraint(opt, "product", 1, inf));
  EXPECT_OK(talweg_set_constraint_bounds(opt, "product", 2, inf));
  EXPECT_OK(talweg_set_constraint_gradient(opt, "product", "x", of_product.data()));
  EXPECT_OK(talweg_add_constraint(opt, "difference", 1, 1));
  EXPECT_OK(talweg_set_constraint_coefficients(opt, "difference", "x", difference.data()));
  for (int status = TALWEG_RUNNING; status == TALWEG_RUNNING;) {
    const double objective = x[0] * x[0] + x[1] * x[1];
    gradient = {2 * x[0], 2 * x[1]};
    of_product = {x[1], x[0]};
    EXPECT_OK(talweg_set_constraint_value(opt, "product", x[0] * x[1]));
    ASSERT_EQ(talweg_step(opt, &objective, &status), TALWEG_SUCCESS) << talweg_last_error();
  }
  EXPECT_THAT(x, near({2, 1}, 1e-9));
  std::array<double, 3> found{};
  EXPECT_OK(talweg_constraint_report(opt, "product", found.data(), &found[1], nullptr));
  EXPECT_OK(talweg_report(opt, "violation", &found[2]));
  EXPECT_THAT(found, near({2, -2, 0}, 1e-7));
  EXPECT_EQ(talweg_constraint_report(opt, "none", nullptr, nullptr, nullptr),
            TALWEG_INVALID_ARGUMENT);
}

}  // namespace
}  // namespace test
