#include "support/model.hpp"

namespace test {
namespace {

/// The last rank is the odd one out.
class RanksAgreement : public testing::Test {
 protected:
  void SetUp() override {
    if (ranks() == 1) GTEST_SKIP() << "one rank cannot disagree";
  }

  const bool odd_ = rank() == ranks() - 1;
  const std::string odd_rank_ = "rank " + std::to_string(ranks() - 1);
};

TEST_F(RanksAgreement, ConstructionFailsEverywhere) {
  EXPECT_FAILS(Model(odd_ ? "lr=0,1" : "lr=0.1", world()), invalid_option, odd_rank_, "\"lr\"");
  EXPECT_FAILS(Model(odd_ ? "lr=0.2" : "lr=0.1", world()), ranks_disagree,
               "\"lr\" is 0.1 on rank 0 and 0.2 on " + odd_rank_);
  EXPECT_FAILS(Model(odd_ ? "method=sgd" : "", world()), ranks_disagree, "\"method\"", "sgd");
}

TEST_F(RanksAgreement, AnotherShapeTypeOrNameIsNamed) {
  const auto step_with = [&](const std::string& name, const Field& field) {
    Optimizer optimizer(Space(), world(), "");
    optimizer.add(odd_ ? name : "w", odd_ ? field : Field({2, 3}));
    optimizer.step();
  };
  EXPECT_FAILS(step_with("w", Field({3, 2})), ranks_disagree, "\"w\"", "2x3", "3x2", odd_rank_);
  EXPECT_FAILS(step_with("w", Field({2, 3}, ScalarType::float32)), ranks_disagree, "\"w\"",
               "float32");
  EXPECT_FAILS(step_with("v", Field({2, 3})), ranks_disagree, "\"w\"", "\"v\"");
  EXPECT_FAILS(step_with("w", Field({2, 3}).fill(1)), ranks_disagree, "\"w\"", "other values",
               odd_rank_);
}

TEST_F(RanksAgreement, ALaterDifferenceIsRefusedUntilItIsMended) {
  Model model("", world());
  model.run(1);
  talweg::Parameter p1 = model.optimizer.parameter("p1");
  if (odd_) p1.set("beta1", 0.5);
  EXPECT_FAILS(model.run(1), ranks_disagree, "\"beta1\" of \"p1\"");
  if (odd_) p1.set("beta1", 0.9);
  p1.bounds(Field({7}).fill(odd_ ? -9 : -8), {});
  EXPECT_FAILS(model.run(1), ranks_disagree, "feasible box of \"p1\"");
  p1.bounds({}, {});
  EXPECT_EQ(model.run(1).flat(), Model("", world()).run(2).flat());
}

TEST_F(RanksAgreement, ReplicasAreComparedAgainWhenRebound) {
  Model model("", world());
  model.run(1);
  if (odd_) model.optimizer.rebind("p1", Field({7}), model.gradients[1]);
  EXPECT_FAILS(model.run(1), ranks_disagree, "\"p1\"", "other values");
}

#ifdef TALWEG_ENABLE_HDF5
TEST_F(RanksAgreement, OptionsSpelledOutOnOneRankOnlyCannotPartALoad) {
  const Folder folder;
  Model("method=sgd lr=0.5 momentum=0.9", world()).optimizer.save(folder / "a");
  EXPECT_FAILS(
      Model(odd_ ? "method=sgd momentum=0" : "method=sgd", world()).optimizer.load(folder / "a"),
      checkpoint_mismatch, "momentum", odd_rank_);
  EXPECT_FAILS(
      Model(odd_ ? "method=sgd lr=1e-3" : "method=sgd", world()).optimizer.load(folder / "a"),
      ranks_disagree, "\"lr\" is 0.5");
}
#endif

TEST_F(RanksAgreement, ALocalErrorIsHeldAndRaisedOnce) {
  Model model("", world());
  if (odd_) model.optimizer.add("p1", Field({2})).bounds(2, 1);
  EXPECT_FAILS(model.run(1), invalid_argument, odd_rank_, "already a parameter \"p1\"");
  EXPECT_EQ(model.run(1).flat(), Model("", world()).run(1).flat());
}

TEST_F(RanksAgreement, DifferentCallsDoNotHang) {
  const Folder folder;
  Model model("", world());
  Optimizer& optimizer = model.optimizer;
  EXPECT_FAILS(odd_ ? optimizer.save(folder / "a") : void(optimizer.step()), ranks_disagree, "step",
               "save");
  EXPECT_FAILS(optimizer.save(folder / (odd_ ? "a" : "b")), ranks_disagree, "path");
  EXPECT_FAILS(odd_ ? optimizer.step() : optimizer.step(1), ranks_disagree, "objective");
}

TEST_F(RanksAgreement, WithoutAReductionAGradientCannotBeHalfAbsent) {
  Model model("gradient_reduction=none", world());
  model.optimizer.parameter("p1").gradient_present(!odd_);
  EXPECT_FAILS(model.run(1), ranks_disagree, "\"p1\"", "absent on some ranks");
}

}  // namespace
}  // namespace test
