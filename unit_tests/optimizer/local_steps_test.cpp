#include "support/model.hpp"

namespace test {
namespace {

/// What each rank would do alone, for every rank, with the averaging done by hand.
TEST(RanksLocalSteps, MatchAReplayOfEveryRank) {
  const std::string method = "method=lamb lr=0.1";
  const std::vector<Shape> shapes{{6}};
  Model model(method + " local_after=2 period=3", world(), shapes);
  model.optimizer.sample_weight(rank() + 1);
  std::vector<Model> replay;
  for (int r = 0; r < ranks(); ++r) replay.emplace_back(method, talweg::Communicator(), shapes);
  const auto mean = [&](const std::function<Values(int)>& of) {
    Values sum(6);
    for (int r = 0; r < ranks(); ++r) {
      for (int k = 0; k < 6; ++k) sum[k] += of(r)[k] * (r + 1) / (ranks() * (ranks() + 1) / 2.0);
    }
    return sum;
  };
  for (int step = 1; step <= 9; ++step) {
    const Values global = mean([&](int r) { return replay[r].next_gradient(0, r); });
    for (int r = 0; r < ranks(); ++r) {
      replay[r].gradients[0].set(step <= 2 ? global : replay[r].next_gradient(0, r));
      replay[r].optimizer.step();
    }
    const bool averages = step == 5 || step == 8;
    const Values averaged = mean([&](int r) { return replay[r].flat(); });
    for (int r = 0; averages && r < ranks(); ++r) replay[r].values[0].set(averaged);

    model.fill_gradients(rank());
    const bool equal = step <= 2 || averages || ranks() == 1;
    EXPECT_EQ(model.optimizer.step().replicas_equal, equal) << step;
    EXPECT_EQ(same_everywhere(model.flat()), equal) << step;
    EXPECT_THAT(model.flat(), near(replay[rank()].flat(), 1e-13)) << step;
  }
}

TEST(RanksLocalSteps, KeepBoundsFrozenParametersAndTheGuard) {
  Model model("method=sgd lr=100 period=2 clip_norm=5", world(), {{50}, {50}, {50}});
  model.optimizer.sample_weight(rank() + 3);
  model.optimizer.parameter("p0").bounds(0.1, 0.1);
  model.optimizer.parameter("p1").bounds(Field({50}).fill(0.7), Field({50}).fill(0.7));
  model.optimizer.parameter("p2").gradient_present(false);
  model.values[2].fill(0.1);
  model.run(4, rank());
  EXPECT_EQ(model.values[0].get(), Values(50, 0.1));
  EXPECT_EQ(model.values[1].get(), Values(50, 0.7));
  EXPECT_EQ(model.values[2].get(), Values(50, 0.1));

  model.gradients[0].fill(0);
  model.gradients[1].fill(rank());
  EXPECT_EQ(model.optimizer.step().gradient_norm, std::sqrt(50.0 * (ranks() - 1) * (ranks() - 1)));
  if (rank() == ranks() - 1) model.gradients[0].fill(nan);
  EXPECT_FAILS(model.optimizer.step(), nonfinite_gradient, "rank " + std::to_string(ranks() - 1));
  EXPECT_FAILS(Model("period=2 shard_state=true"), invalid_option, "exclude");
  EXPECT_FAILS(Model("local_after=2"), invalid_option, "period");
}

TEST(RanksLocalSteps, WeighTheWholePeriodAndKeepTheScaleOfASum) {
  Model mean("method=sgd lr=1 period=2", world(), {{}});
  Model sum("method=sgd lr=1 period=2 local_after=1 gradient_reduction=sum", world(), {{}});
  for (Model* model : {&mean, &sum}) model->values[0].fill(0);
  // All ranks but the first sit out the second step.
  mean.gradients[0].fill(rank() == 0 ? 0 : 6);
  mean.optimizer.step();
  mean.optimizer.sample_weight(rank() == 0 ? 1 : 0);
  mean.optimizer.step();
  EXPECT_NEAR(mean.flat()[0], -6.0 * (ranks() - 1) / (ranks() + 1), 1e-15);

  sum.gradients[0].fill(1);
  for (int step = 0; step < 3; ++step) sum.optimizer.step();
  EXPECT_DOUBLE_EQ(sum.flat()[0], -3 * ranks());
}

#ifdef TALWEG_ENABLE_HDF5
TEST(RanksLocalSteps, ResumeBitForBitBetweenAveragings) {
  const Folder folder;
  const std::string options = "lr=0.1 local_after=1 period=3";
  const auto run_to = [](Model& model, int last) {
    while (model.optimizer.step_count() < last) {
      model.optimizer.sample_weight(0.1 +
                                    static_cast<double>(rank() * model.optimizer.step_count()));
      model.run(1, rank());
    }
    return model.flat();
  };
  Model straight(options, world());
  const Values expected = run_to(straight, 8);
  for (int step = 0; step < 6; ++step) {
    Model saved(options, world());
    run_to(saved, step);
    saved.optimizer.save(folder / "state");
    Model resumed(options, world());
    resumed.optimizer.load(folder / "state");
    EXPECT_EQ(run_to(resumed, 8), expected) << step;

    Model alone(options);
    alone.optimizer.load(folder / "state");
    if (rank() == 0) {
      EXPECT_EQ(alone.flat(), saved.flat());
    }
  }
}
#endif

}  // namespace
}  // namespace test
