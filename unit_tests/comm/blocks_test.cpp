#include "support/methods.hpp"
#include "support/model.hpp"
#include "support/scenario.hpp"

namespace test {
namespace {

TEST(RanksBlocks, AMatrixInBoxesGivesTheOneRankResult) {
  for (const auto& [method, more] : matrix_methods) {
    for (std::uint64_t split = 1; split <= 4; ++split) {
      const std::string options = exercising(method) + "lr=0.1 reproducible=true";
      Model alone(options, {}, {{5, 7}});
      const Piece piece(Kind::box, {5, 7}, rank(), ranks(), split);
      const Field x =
          Field(piece.shape, ScalarType::float64, Layout::ghosted).set(piece.of(alone.flat()));
      const Field g(piece.shape, ScalarType::float64, Layout::left);
      Optimizer optimizer(Space(), world(), options);
      optimizer.add("p0", x, g, piece.distribution);
      for (int step = 0; step < 6; ++step) {
        g.set(piece.of(alone.next_gradient(0)));
        alone.fill_gradients();
        EXPECT_EQ(optimizer.step().roots_computed, alone.optimizer.step().roots_computed);
      }
      EXPECT_EQ(x.get(), piece.of(alone.flat())) << method;
      EXPECT_TRUE(x.gaps_untouched());
    }
  }
}

TEST(RanksBlocks, EachRankHoldsItsShareOfEqualBlocks) {
  Model model("method=shampoo graft=none block_size=4", world(), {{16, 16}, {48, 16}});
  const std::int64_t per_block = 8 * (16 + 2 * 2 * 16);
  const std::int64_t blocks = 64 / ranks() + (rank() < 64 % ranks() ? 1 : 0);
  EXPECT_EQ(model.run(1).optimizer.state_bytes(), blocks * per_block);
}

TEST(RanksBlocks, ALateParameterGoesToAnIdleRankAndMovesNothing) {
  Model together(exercising("shampoo"), world(), {{4, 4}});
  Model alone(exercising("shampoo"), {}, {{4, 4}});
  std::int64_t before = 0;
  for (Model* model : {&alone, &together}) {
    before = model->run(3).optimizer.state_bytes();
    model->values.emplace_back(Shape{4, 4});
    model->gradients.emplace_back(Shape{4, 4});
    model->optimizer.add("early_by_name", model->values[1], model->gradients[1]);
    model->run(3);
  }
  EXPECT_THAT(together.flat(), near(alone.flat(), 1e-13));
  if (ranks() > 1 && rank() == 0) {
    EXPECT_EQ(together.optimizer.state_bytes(), before + 16 * 8);  // only its momentum
  }
}

TEST(RanksBlocks, TwoParametersWithAGradientAbsentOnAlternateSteps) {
  for (const auto& [method, more] : matrix_methods) {
    const std::string options = exercising(method) + "gradient_reduction=none";
    Model together(options, world(), {{3, 3}, {3, 3}});
    Model alone(options, {}, {{3, 3}, {3, 3}});
    for (int step = 0; step < 9; ++step) {
      for (Model* model : {&alone, &together}) {
        model->optimizer.parameter("p1").gradient_present(step % 2 == 0);
        model->run(1);
      }
    }
    EXPECT_EQ(together.flat(), alone.flat()) << method;
    EXPECT_EQ(together.optimizer.parameter("p1").step_count(), 5);
  }
}

TEST(RanksBlocks, IndexedParametersAreToldWhatToDoInstead) {
  for (const auto& [method, more] : matrix_methods) {
    Optimizer optimizer(Space(), world(), "method=" + method);
    const Field ids = Field({2}, ScalarType::int64).set({2.0 * rank(), 2.0 * rank() + 1});
    talweg::Parameter u = optimizer.add("u", Field({2, 3}), Field({2, 3}), talweg::Indexed{ids});
    EXPECT_FAILS(optimizer.step(), invalid_argument, "\"u\"", method, "Box", "method=adam");
    u.options("method=adam");
    EXPECT_EQ(optimizer.step().updated, 1);
  }
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksBlocks, LocalStepsKeepFactorsOnEveryRankAndResume) {
  const Folder folder;
  for (const auto& [method, more] : matrix_methods) {
    const std::string options = exercising(method) + "period=3 local_after=2";
    Model straight(options, world());
    straight.run(4, rank()).optimizer.save(folder / "mid");
    Model resumed(options, world());
    resumed.optimizer.load(folder / "mid");
    EXPECT_EQ(resumed.run(4, rank()).flat(), straight.run(4, rank()).flat()) << method;
    EXPECT_TRUE(same_everywhere(straight.flat()));
    EXPECT_EQ(straight.optimizer.state_bytes(), Model(options).run(1).optimizer.state_bytes());
  }
}
#endif

}  // namespace
}  // namespace test
