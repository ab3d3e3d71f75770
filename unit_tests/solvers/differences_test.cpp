// Solvers that find their own gradients.

#include <cmath>

#include "support/constrained_problems.hpp"

namespace test {
namespace {

/// A problem whose functions have no gradient arrays.
struct Blind {
  Blind(Problem given, const std::string& options)
      : problem(std::move(given)),
        x(Shape{static_cast<std::int64_t>(problem.start.size())}),
        optimizer(Space(), world(), "gradient_reduction=none " + options) {
    const auto field = [&](const Values& ends) {
      return ends.empty() ? talweg::Tensor() : Field(x.tensor().shape).set(ends);
    };
    optimizer.add("x", x.set(problem.start)).bounds(field(problem.lower), field(problem.upper));
    for (const Limit& limit : problem.constraints)
      optimizer.add_constraint(limit.name, limit.lower, limit.upper);
  }

  talweg::StepReport step() {
    Values unused(problem.start.size());
    for (const Limit& limit : problem.constraints)
      optimizer.constraint(limit.name).value(limit.function(x.get(), unused));
    return optimizer.step(problem.objective(x.get(), unused));
  }

  Problem problem;
  Field x;
  Optimizer optimizer;
};

TEST(RanksDifferences, FindTheAnswerWithinTheBoundsInAnyUnits) {
  const Problem fenced = valley_from({-1.2, 1}, {-2, -2}, {0.5, 2});
  for (const auto& [method, problem, answer] :
       std::vector<std::tuple<std::string, Problem, Values>>{
           {"lbfgs", fenced, {0.5, 0.25}},
           {"sqp", two_balls(), two_balls_answer},
           {"mma", two_balls(), two_balls_answer}}) {
    for (const auto& [kind, unit] : {std::pair{"central", 1e-9}, std::pair{"forward", 1e7}}) {
      Blind run(all_in_units(problem, 1e5, 1e-3, unit),
                "method=" + method + " derivatives=" + kind + "_differences");
      talweg::StepReport report;
      while (report.running() && report.step < 1000) {
        report = run.step();
        ASSERT_THAT(run.x.get(), testing::Pointwise(testing::Ge(), run.problem.lower));
        ASSERT_THAT(run.x.get(), testing::Pointwise(testing::Le(), run.problem.upper));
      }
      EXPECT_EQ(report.status, talweg::Status::converged) << method << " " << kind;
      EXPECT_THAT(times(run.x.get(), 1 / unit), near(answer, 2e-5)) << method << " " << kind;
    }
  }
}

TEST(RanksDifferences, AreRefusedWhereTheyCannotBeTaken) {
  Minimization given(valley(2), {"derivatives=central_differences", {Kind::replicated}});
  EXPECT_FAILS(given.step(), invalid_argument, "without a gradient array");
  Blind unasked(valley(2), "method=lbfgs");
  EXPECT_FAILS(unasked.step(), invalid_argument, "derivatives=central_differences");

  const Piece piece(Kind::box, Shape{6}, rank(), ranks(), 1);
  Optimizer spread(Space(), world(), "method=lbfgs derivatives=central_differences");
  spread.add("field", Field(piece.shape).fill(1), talweg::Tensor(), piece.distribution);
  EXPECT_FAILS(spread.step(1.0), invalid_argument, "\"field\"", "replicated");
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksDifferences, ResumeBitForBitAfterEveryStep) {
  const Folder folder;
  const std::string options = "method=sqp derivatives=central_differences";
  Blind straight(two_balls(), options);
  for (talweg::StepReport report; report.running();) {
    Blind resumed(two_balls(), options);
    if (report.step > 0) resumed.optimizer.load(folder / "last.h5");
    report = straight.step();
    ASSERT_EQ(resumed.step().request, report.request);
    ASSERT_EQ(resumed.x.get(), straight.x.get());
    resumed.optimizer.save(folder / "last.h5");
  }
}
#endif

}  // namespace
}  // namespace test
