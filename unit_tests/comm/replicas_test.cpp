#include <cmath>

#include "support/model.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

/// Steps a model on every rank, and one on this rank alone with the weighted mean of their
/// gradients. `present(parameter, step, rank)` says who has one.
void expect_one_rank_result(const std::string& options, const std::function<double(int)>& weight_of,
                            const std::function<bool(std::size_t, int, int)>& present,
                            Layout layout = Layout::right) {
  Model together(options, world(), Model::usual_shapes(), ScalarType::float64, layout);
  Model alone(options);
  together.optimizer.sample_weight(weight_of(rank()));
  for (int step = 0; step < 5; ++step) {
    together.fill_gradients(rank());
    for (std::size_t i = 0; i < alone.values.size(); ++i) {
      Values mean(alone.values[i].size());
      double total = 0;
      bool anywhere = false;
      for (int source = 0; source < ranks(); ++source) {
        total += weight_of(source);
        if (!present(i, step, source) || weight_of(source) == 0) continue;
        anywhere = true;
        const Values gradient = alone.next_gradient(i, source);
        for (std::size_t k = 0; k < mean.size(); ++k) mean[k] += weight_of(source) * gradient[k];
      }
      for (double& entry : mean) entry /= total;
      alone.gradients[i].set(mean);
      const std::string name = "p" + std::to_string(i);
      alone.optimizer.parameter(name).gradient_present(anywhere);
      together.optimizer.parameter(name).gradient_present(present(i, step, rank()));
      if (!present(i, step, rank()) || weight_of(rank()) == 0) together.gradients[i].fill(nan);
    }
    EXPECT_NEAR(together.optimizer.step().gradient_norm, alone.optimizer.step().gradient_norm,
                1e-13);
  }
  EXPECT_THAT(together.flat(), near(alone.flat(), 1e-13));
  EXPECT_TRUE(same_everywhere(together.flat()));
  for (const std::string& name : alone.optimizer.names()) {
    EXPECT_EQ(together.optimizer.parameter(name).step_count(),
              alone.optimizer.parameter(name).step_count());
  }
}

bool always(std::size_t, int, int) { return true; }

TEST(RanksReplicas, AverageBySampleWeightWithAnyBucketAndLayout) {
  for (const char* method : {"method=lamb clip_norm=1", "method=sgd momentum=0.5 lr=0.1"}) {
    for (const char* bucket : {" bucket_bytes=8", " bucket_bytes=56", " bucket_bytes=160", ""}) {
      const std::string options = std::string(method) + bucket;
      expect_one_rank_result(
          options, [](int) { return 1; }, always);
      expect_one_rank_result(
          options, [](int r) { return 3 * r + 1; }, always, layouts[(rank() + 1) % 5]);
    }
  }
}

TEST(RanksReplicas, ARankOfWeightZeroIsNeverRead) {
  for (const char* options : {"bucket_bytes=56", ""}) {
    expect_one_rank_result(
        options, [](int r) { return r == 0 && ranks() > 1 ? 0 : r + 1; }, always);
  }
}

TEST(RanksReplicas, AbsentGradientsCountAsZeroOrNotAtAll) {
  const auto present = [](std::size_t i, int step, int r) {
    return i == 1 ? step % 2 == 0 : i != 3 || r == step % ranks();
  };
  expect_one_rank_result(
      "method=adamw bucket_bytes=56", [](int) { return 1; }, present);
  expect_one_rank_result(
      "method=lars", [](int r) { return r == 1 ? 0 : 2; }, present);
}

TEST(RanksReplicas, TheMeanIsOverSamples) {
  // Samples {1, 2, 3}, {10} and none.
  const int own = std::min(rank(), 2);
  const double mean = Values{2, 10, nan}[own];
  Optimizer optimizer(Space(), world(), "method=sgd lr=1");
  const Field x = Field::of({0});
  optimizer.add("x", x, Field::of({mean}));
  optimizer.sample_weight(Values{3, 1, 0}[own]);
  EXPECT_EQ(optimizer.step(mean).objective, ranks() == 1 ? 2 : 4);
  EXPECT_EQ(x.get()[0], ranks() == 1 ? -2 : -4);
}

TEST(RanksReplicas, GradientsAndObjectiveReduceAsAsked) {
  const auto outcome = [](const std::string& options, double gradient) {
    Optimizer optimizer(Space(), world(), "method=sgd lr=1 " + options);
    const Field x = Field::of({0});
    optimizer.add("x", x, Field::of({gradient}));
    optimizer.sample_weight(2);
    const double objective = optimizer.step(rank() + 1).objective;
    return Values{-x.get()[0], objective};
  };
  const double sum = ranks() * (ranks() + 1) / 2.0;
  EXPECT_EQ(outcome("gradient_reduction=sum", rank() + 1), Values({sum, sum}));
  const std::string neither = "gradient_reduction=none objective_reduction=none";
  EXPECT_EQ(outcome(neither, 7), Values({7, 1}));
  EXPECT_EQ(outcome("gradient_reduction=none objective_reduction=sum", 7), Values({7, sum}));
  EXPECT_FAILS(outcome(neither, rank() == ranks() - 1 ? inf : 7), nonfinite_gradient,
               "Inf on rank " + std::to_string(ranks() - 1));
}

TEST(RanksReplicas, DonatingSavesTheCopyAndKeepsTheResult) {
  for (const Layout layout : {Layout::right, Layout::left}) {
    Model kept("bucket_bytes=256", world(), {{20, 10}}, ScalarType::float64, layout);
    Model donated("bucket_bytes=256", world(), {{20, 10}}, ScalarType::float64, layout);
    donated.optimizer.parameter("p0").donate_gradient();
    for (Model* model : {&kept, &donated}) model->optimizer.sample_weight(rank() + 1);
    const auto allocations = kokkos_calls([&] { donated.run(3, rank()); }).allocations;
    if (layout == Layout::right) {
      EXPECT_THAT(allocations, testing::Not(testing::Contains("talweg::bucket")));
    }
    EXPECT_EQ(donated.flat(), kept.run(3, rank()).flat());
  }
}

TEST(RanksReplicas, MayBeAddedInAnyOrderAndReboundOnOneRank) {
  Model usual("method=lamb", world(), {{3}, {4}});
  Optimizer optimizer(Space(), world(), "method=lamb");
  std::vector<Field> values{Field::of(usual.values[0].get()), Field::of(usual.values[1].get())};
  for (const int k : {rank() % 2, 1 - rank() % 2})
    optimizer.add("p" + std::to_string(k), values[k], usual.gradients[k]);
  for (int step = 0; step < 3; ++step) {
    if (rank() == step)
      optimizer.rebind("p0", values[0] = Field::of(values[0].get()), usual.gradients[0]);
    usual.run(1, rank());
    optimizer.step();
  }
  for (const int k : {0, 1}) EXPECT_EQ(values[k].get(), usual.values[k].get());
}

TEST(RanksReproducible, AMeanOfEqualIntegersIsThatInteger) {
  Values integers;
  for (int i = 0; i < 1000; ++i) integers.push_back(i * 37 % 1001 - 500);
  for (const ScalarType type : real_types) {
    for (const std::string more : {"", "shard_state=true"}) {
      const Field x({1000}, type);
      Optimizer optimizer(Space(), world(),
                          "method=sgd lr=1 maximize=true reproducible=true " + more);
      optimizer.add("x", x, Field({1000}, type).set(integers));
      optimizer.step();
      EXPECT_EQ(x.get(), integers);
    }
  }
}

}  // namespace
}  // namespace test
