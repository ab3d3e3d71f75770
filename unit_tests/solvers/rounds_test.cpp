// Points side by side, with the ranks as workers.

#include <algorithm>
#include <cmath>

#include "support/field.hpp"

namespace test {
namespace {

constexpr std::int64_t unknowns = 8;
constexpr std::int64_t samples = 20;

/// A model whose entries lie decades apart.
struct Calibration {
  Field x{Shape{unknowns}, ScalarType::float64, Layout::gapped};
  Field residuals{Shape{samples}};
  Optimizer optimizer;
  bool is_fit;

  static double truth(std::int64_t i) { return std::pow(10.0, 2 * static_cast<double>(i) - 9); }

  Calibration(const std::string& method, std::int64_t batch, bool is_alone = false)
      : optimizer(Space(), is_alone ? talweg::Communicator() : world(),
                  talweg::Options("derivatives=central_differences transform=log")
                      .set("method", method)
                      .set("batch", batch)),
        is_fit(method == "gauss_newton") {
    Values start;
    for (std::int64_t i = 0; i < unknowns; ++i) start.push_back(truth(i) * (i % 2 == 0 ? 3 : 0.4));
    optimizer.add("x", x.set(start));
    if (is_fit) optimizer.residuals(residuals);
  }

  /// Fills the residuals from row `first` on, and returns the whole objective.
  double simulate(const Field& into, std::int64_t first = 0) const {
    const Values at = x.get();
    Values all;
    double objective = 0;
    for (std::int64_t row = 0; row < samples; ++row) {
      const std::int64_t i = row % unknowns;
      const std::int64_t other = (row + 1 + row / unknowns) % unknowns;
      all.push_back(std::sqrt(at[i] / truth(i)) - 1 + 0.2 * std::log(at[other] / truth(other)));
      objective += all.back() * all.back() / 2;
    }
    into.set({all.begin() + first, all.begin() + first + into.size()});
    return objective;
  }

  void answer(std::int64_t point) {
    optimizer.show_point(point);
    const double objective = simulate(residuals);
    is_fit ? optimizer.answer(point) : optimizer.answer(point, objective);
  }

  /// Each rank takes its share of the points.
  talweg::StepReport round(int own = rank(), int workers = ranks()) {
    for (const std::int64_t point : optimizer.points()) {
      if (point % workers == own) answer(point);
    }
    return optimizer.step();
  }

  Values errors() const {
    Values found = x.get();
    for (std::int64_t i = 0; i < unknowns; ++i) found[i] = found[i] / truth(i) - 1;
    return found;
  }
};

class RanksRounds : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Ranks, RanksRounds,
                         testing::Values("gauss_newton", "lbfgs", "sqp", "mma"));

TEST_P(RanksRounds, ReachTheMinimumInFewRoundsAndAsOneRankWould) {
  Calibration spread(GetParam(), 17);
  Calibration alone(GetParam(), 17, true);
  talweg::StepReport report;
  while (report.running() && report.step < 400) {
    report = spread.round();
    alone.round(0, 1);
    ASSERT_THAT(spread.errors(), near(alone.errors(), 1e-7));
  }
  EXPECT_EQ(report.status, talweg::Status::converged) << report.text();
  EXPECT_THAT(spread.errors(), near(Values(unknowns), 1e-5));
  EXPECT_LE(report.step, GetParam() == "gauss_newton" ? 20 : 2 * report.evaluations + 20);
}

TEST_P(RanksRounds, TakeAnswersOneByOneInAnyOrder) {
  Calibration whole(GetParam(), 17);
  Calibration piecemeal(GetParam(), 17);
  for (int round = 0; round < 4; ++round) {
    whole.round();
    std::vector<std::int64_t> points = piecemeal.optimizer.points();
    std::reverse(points.begin(), points.end());
    for (const std::int64_t point : points) {
      EXPECT_THAT(piecemeal.optimizer.points(), testing::Contains(point));
      if (point % ranks() == rank()) piecemeal.answer(point);
      piecemeal.optimizer.step();
    }
    EXPECT_EQ(piecemeal.x.get(), whole.x.get());
  }
}

TEST_P(RanksRounds, GoOnPastFailedPoints) {
  Calibration run(GetParam(), 17);
  talweg::StepReport report;
  while (report.running() && report.step < 400) {
    for (const std::int64_t point : run.optimizer.points()) {
      if (point % ranks() != rank()) continue;
      point % 11 == 4 && point < 100 ? run.optimizer.answer(point, nan) : run.answer(point);
    }
    report = run.optimizer.step();
  }
  EXPECT_EQ(report.status, talweg::Status::converged) << report.text();
  EXPECT_THAT(run.errors(), near(Values(unknowns), 1e-5));
}

#ifdef TALWEG_ENABLE_HDF5
TEST_P(RanksRounds, ResumeWithEveryAnswerThatHasCome) {
  const Folder folder;
  Calibration straight(GetParam(), 6);
  for (int round = 0; round < 10; ++round) {
    const std::vector<std::int64_t> points = straight.optimizer.points();
    if (rank() == 0) straight.answer(points.back());
    straight.optimizer.save(folder / "last.h5");
    Calibration resumed(GetParam(), 6);
    resumed.optimizer.load(folder / "last.h5");
    EXPECT_EQ(resumed.optimizer.points(), std::vector(points.begin(), points.end() - 1));
    resumed.round();
    straight.round();
    ASSERT_EQ(resumed.x.get(), straight.x.get());
  }
}
#endif

TEST(RanksRoundsOfAFit, JoinTheRowsOfAGroup) {
  Calibration run("gauss_newton", 12);
  const std::int64_t first = samples * rank() / ranks();
  const Field own(Shape{samples * (rank() + 1) / ranks() - first});
  run.optimizer.residuals(own);
  talweg::StepReport report;
  while (report.running() && report.step < 50) {
    for (const std::int64_t point : run.optimizer.points()) {
      run.optimizer.show_point(point);
      run.simulate(own, first);
      run.optimizer.answer(point);
    }
    report = run.optimizer.step();
  }
  EXPECT_THAT(run.errors(), near(Values(unknowns), 1e-8));
}

TEST(RanksRoundsOfAFit, RefuseWhatDoesNotFitAndKeepTheRest) {
  Calibration run("gauss_newton", 12);
  run.round();
  const std::vector<std::int64_t> points = run.optimizer.points();
  const auto answer_with_too_few = [&] {
    if (rank() == 0) {
      run.answer(points[1]);
      run.optimizer.residuals(Field(Shape{samples - 1}).fill(0));
      run.optimizer.answer(points[0]);
    }
    run.optimizer.step();
  };
  EXPECT_FAILS(answer_with_too_few(), invalid_argument, "has 19 residuals", "stays open");
  run.optimizer.residuals(run.residuals);
  EXPECT_THAT(run.optimizer.points(), testing::AllOf(testing::Contains(points[0]),
                                                     testing::Not(testing::Contains(points[1]))));
  EXPECT_FAILS((run.optimizer.show_point(1000), run.optimizer.step()), invalid_argument,
               "point 1000");
  EXPECT_FAILS(run.optimizer.step(1), invalid_argument, "without one");
  run.round();
  EXPECT_FAILS(run.optimizer.step(), invalid_argument, "none has come");
}

TEST(RanksPriors, GiveTheRidgeSolutionWhateverTheLoss) {
  for (const char* derivatives : {"on_request", "central_differences"}) {
    const Field x = Field::of({1, 1});
    const Field residuals(Shape{rank() == ranks() - 1 ? 2 : 0});
    const Field jacobian(Shape{residuals.size(), 2});
    Optimizer optimizer(Space(), world(),
                        talweg::Options("method=gauss_newton loss=huber loss_scale=3")
                            .set("derivatives", derivatives));
    optimizer.add("x", x).jacobian(jacobian).prior(Field::of({-20, 0}), Field::of({4, inf}));
    optimizer.residuals(residuals);
    do {
      if (residuals.size() == 0) continue;
      residuals.set({x.get()[0] - 14, x.get()[1] - 5});
      jacobian.set({1, 0, 0, 1});
    } while (optimizer.step().running());
    EXPECT_THAT(x.get(), near({12, 5}, 1e-7));
    EXPECT_EQ(optimizer.uncertainty().degrees_of_freedom, 1);
  }
}

}  // namespace
}  // namespace test
