// Mistakes of a caller's that would otherwise give a wrong result without any sign.

#include "core/text.hpp"
#include "support/minimization.hpp"
#include "support/model.hpp"

namespace test {
namespace {

/// One entry on each rank.
struct SpreadEntry {
  explicit SpreadEntry(const std::string& options) : optimizer(Space(), world(), options) {
    optimizer.add("x", x, gradient, talweg::Box{{ranks()}, {rank()}});
  }

  Field x = Field::of({1}), gradient = Field::of({1});
  Optimizer optimizer;
};

TEST(RanksMistakes, EachRanksOwnTermIsNotTakenForTheObjective) {
  if (ranks() == 1) GTEST_SKIP() << "one rank's term is the whole";
  for (const std::string options : {"method=lbfgs", "method=adam gradient_reduction=none"}) {
    SpreadEntry run(options);
    EXPECT_FAILS(run.optimizer.step(1e-20 * (1 + 1e-6 * rank())), ranks_disagree, "the objective",
                 "objective_reduction=sum");
    EXPECT_EQ(run.x.get(), Values{1});
    EXPECT_EQ(run.optimizer.step(0.1 + 1e-15 * rank()).objective, 0.1);
    EXPECT_EQ(run.optimizer.step(0.05F + 1e-8F * static_cast<float>(rank())).objective, 0.05F);
    EXPECT_TRUE(std::isnan(run.optimizer.step(rank() == 1 ? nan : 0.01).objective));
  }
  EXPECT_EQ(SpreadEntry("objective_reduction=sum").optimizer.step(2).objective, 2 * ranks());
  EXPECT_EQ(SpreadEntry("objective_reduction=none").optimizer.step(rank() + 3).objective, 3);
}

TEST(RanksMistakes, NorForAConstraint) {
  if (ranks() == 1) GTEST_SKIP() << "one rank's term is the whole";
  SpreadEntry run("method=sqp");
  talweg::Constraint mass = run.optimizer.add_constraint("mass", 0, 9).gradient("x", run.gradient);
  mass.value(rank() + 1);
  EXPECT_FAILS(run.optimizer.step(1), ranks_disagree, "constraint \"mass\"",
               "objective_reduction=sum");
  mass.value(1);
  EXPECT_TRUE(run.optimizer.step(1).running());
}

TEST(Mistakes, NamingAnOptionsDefaultChangesNothing) {
  for (const std::string& method : talweg::method_names()) {
    const std::string usual = Optimizer(Space(), "method=" + method).resolved_options();
    for (const std::string_view word : talweg::detail::split(usual, ' ')) {
      const auto options = talweg::Options("method=" + method).update(std::string(word));
      EXPECT_EQ(Optimizer(Space(), options).resolved_options(), usual) << word;
    }
  }
}

TEST(Mistakes, AnInfinityAsWindowsPrintsItIsNotReadAsOne) {
  EXPECT_FAILS(Optimizer(Space(), "lr=1.#INF00"), invalid_option, "1.#INF00");
  EXPECT_EQ(Optimizer(Space(), "lr=1.# the rate").get("lr"), 1);
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksMistakes, AProductFunctionFollowsAnEvaluationAfterAResume) {
  Problem bowl{[](const Values& x, Values& gradient) {
                 gradient = {std::sinh(x[0]), 4 * std::sinh(x[1])};
                 return std::cosh(x[0]) + 4 * std::cosh(x[1]);
               },
               {1, 2}};
  bowl.hessian = [](const Values& x, const Values& v) {
    return Values{std::cosh(x[0]) * v[0], 4 * std::cosh(x[1]) * v[1]};
  };
  const Folder folder;
  Minimization saved(bowl, {"method=newton"});
  ASSERT_EQ(saved.run(1).request, talweg::Request::product);
  saved.optimizer.save(folder / "amid.h5");

  Values evaluated;
  Problem watched = bowl;
  watched.objective = [&](const Values& x, Values& gradient) {
    return bowl.objective(evaluated = x, gradient);
  };
  watched.hessian = [&](const Values& x, const Values& v) {
    EXPECT_EQ(x, evaluated);
    return bowl.hessian(x, v);
  };
  Minimization resumed(watched, {"method=newton"});
  resumed.give_functions();
  resumed.optimizer.load(folder / "amid.h5");
  EXPECT_EQ(resumed.optimizer.request(), talweg::Request::evaluation);
  EXPECT_FAILS(resumed.optimizer.step(), invalid_argument, "step(objective)");
  EXPECT_EQ(resumed.run().status, talweg::Status::converged);
  saved.run();
  EXPECT_EQ(resumed.point(), saved.point());
}
#endif

}  // namespace
}  // namespace test
