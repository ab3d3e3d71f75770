#include "support/constrained_problems.hpp"
#include "support/methods.hpp"
#include "support/minimization.hpp"
#include "support/model.hpp"

namespace test {
namespace {

/// The files in reference/checkpoints stand for what users have stored, so they never change. Each
/// holds step 3 of this run. One that is missing is written if TALWEG_WRITE_CHECKPOINTS is set.
Model stored_run(const std::string& options, const talweg::Communicator& communicator,
                 std::int64_t* cursor) {
  Model model(options, communicator, {{4, 4}, {2}});
  model.optimizer.parameter("p1").set("lr", 0.02);
  model.optimizer.add_extra("cursor", {cursor, {}});
  return model;
}

TEST(RanksReleasedCheckpoints, OpenWholeAndGoOn) {
  const std::map<std::string, std::string> families{
      {"elementwise", "method=nadam"},
      {"shampoo",
       "method=shampoo precondition_frequency=1 precondition_delay=1 eps=1e-3 momentum=0.5"},
      {"soap", "method=soap precondition_frequency=2"},
      {"lingvo_shampoo", "method=lingvo_shampoo start_preconditioning_steps=1 momentum=0.5"},
      {"muon", "method=muon"},
      {"kfac", "method=kfac burn_in_steps=1 inverse_period=3"}};
  for (const auto& [family, options] : families) {
    const std::string path =
        TALWEG_SOURCE_DIR "/unit_tests/reference/checkpoints/v1_" + family + ".h5";
    std::int64_t cursor = 1234;
    // A stored run keeps the behaviour that it had, without being told.
    std::string as_stored = options + " lr=0.1";
    if (family == "soap") as_stored += " rotate_second_moment=false";
    if (family == "muon") as_stored += " ns_steps=5";
    if (family == "kfac") as_stored += " norm_constraint=0";
    Model straight = stored_run(as_stored, {}, &cursor);
    straight.run(3);
    if (std::getenv("TALWEG_WRITE_CHECKPOINTS") != nullptr && !std::filesystem::exists(path))
      straight.optimizer.save(path);
    cursor = 0;
    Model resumed = stored_run(options, world(), &cursor);
    resumed.optimizer.load(path);
    EXPECT_EQ(cursor, 1234);
    EXPECT_THAT(resumed.run(3).flat(), near(straight.run(3).flat(), 1e-9)) << family;
  }
}

TEST(RanksReleasedCheckpoints, SolversWithConstraintsGoOnToTheAnswer) {
  for (const std::string method : {"mma", "sqp"}) {
    const std::string path =
        TALWEG_SOURCE_DIR "/unit_tests/reference/checkpoints/v1_" + method + ".h5";
    const std::string options = "method=" + method + (method == "sqp" ? " history=2" : "");
    if (std::getenv("TALWEG_WRITE_CHECKPOINTS") != nullptr && !std::filesystem::exists(path)) {
      Minimization stored(two_balls(), {options});
      stored.run(3);
      stored.optimizer.save(path);
    }
    Minimization resumed(two_balls(), {options});
    resumed.optimizer.load(path);
    EXPECT_EQ(resumed.step().evaluations, 4);
    EXPECT_EQ(resumed.run().status, talweg::Status::converged);
    EXPECT_LE(resumed.report.evaluations, 10);
    EXPECT_THAT(resumed.point(), near(two_balls_answer, 2e-5));
  }
}

TEST(RanksReleasedCheckpoints, PackedParametersOpenWholeAndGoOn) {
  const std::string path = TALWEG_SOURCE_DIR "/unit_tests/reference/checkpoints/v2_packed.h5";
  const auto make = [] {
    return Model("method=sgd momentum=0.5 gradient_reduction=none", world(),
                 std::vector<Shape>(1025, {1}), ScalarType::float32);
  };
  Model expected = make();
  expected.run(1);
  if (std::getenv("TALWEG_WRITE_CHECKPOINTS") != nullptr && !std::filesystem::exists(path))
    expected.optimizer.save(path);
  Model resumed = make();
  resumed.optimizer.load(path);
  EXPECT_THAT(resumed.run(1).flat(), near(expected.run(1).flat(), 1e-6));
}

TEST(RanksReleasedCheckpoints, LbfgsGoesOnInMidSearch) {
  const std::string path = TALWEG_SOURCE_DIR "/unit_tests/reference/checkpoints/v1_lbfgs.h5";
  const Problem problem{rosenbrock, {-1.2, 1, -1.2, 1}, {-1.5, 0, -1.5, 0.5}};
  Minimization resumed(problem, {"history=3"});
  resumed.optimizer.load(path);
  const std::int64_t stored_steps = resumed.optimizer.step_count();
  const talweg::StepReport next = resumed.step();
  // What the release that wrote the file reports for that step.
  EXPECT_EQ(stored_steps, 8);
  EXPECT_EQ(next.iterations, 6);
  EXPECT_NEAR(next.best_objective, 28.26575220340413, 1e-12);

  // Its default tolerances, which depended on the units, do not come along.
  EXPECT_THAT(resumed.optimizer.resolved_options(), testing::HasSubstr("gradient_tolerance=auto"));
  Minimization straight(problem, {"history=3"});
  EXPECT_EQ(resumed.run().status, talweg::Status::converged);
  EXPECT_NEAR(resumed.report.objective, straight.run().objective, 1e-12);
  EXPECT_THAT(resumed.point(), near(straight.point(), 1e-7));
}

}  // namespace
}  // namespace test
