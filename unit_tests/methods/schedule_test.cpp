#include "support/model.hpp"

namespace test {
namespace {

/// The rates that plain gradient descent is seen to use.
Values rates(const std::string& schedule, int steps) {
  Optimizer optimizer(Space(), "method=sgd lr=2 " + schedule);
  const Field x = Field::of({0});
  optimizer.add("x", x, Field::of({-1}));
  Values seen;
  for (int step = 0; step < steps; ++step) {
    x.fill(0);
    seen.push_back(optimizer.step().lr);
    EXPECT_EQ(x.get()[0], seen.back());
  }
  return seen;
}

TEST(Schedule, FollowsItsFormula) {
  EXPECT_THAT(rates("warmup_steps=4", 5), near({0.5, 1, 1.5, 2, 2}, 0));
  EXPECT_THAT(rates("schedule=step decay_steps=2 decay_rate=0.5", 5), near({2, 2, 1, 1, 0.5}, 0));
  EXPECT_THAT(rates("schedule=exponential decay_steps=2 decay_rate=0.25 min_lr_factor=0.2", 4),
              near({2, 1, 0.5, 0.4}, 1e-15));
  EXPECT_THAT(rates("schedule=inverse_time decay_steps=2 decay_rate=2", 4),
              near({2, 1, 2.0 / 3, 0.5}, 1e-15));
  EXPECT_THAT(rates("schedule=cosine warmup_steps=2 decay_steps=3 min_lr_factor=0.5", 7),
              near({1, 2, 2, 1.75, 1.25, 1, 1}, 1e-15));
}

TEST(Schedule, ARestartThatNamesOneBeginsIt) {
  const auto next_rates = [](Model& model, int steps) {
    Values all;
    for (; steps > 0; --steps) all.push_back(model.step().lr);
    return all;
  };
  Model fresh("lr=1 schedule=cosine decay_steps=50 warmup_steps=2");
  const Values expected = next_rates(fresh, 60);
  for (const char* options : {"decay_steps=50 warmup_steps=2",
                              "method=sgd lr=1 schedule=cosine decay_steps=50 warmup_steps=2"}) {
    Model model("lr=1 schedule=cosine decay_steps=100");
    model.run(100).optimizer.restart(options);
    EXPECT_EQ(next_rates(model, 30), Values(expected.begin(), expected.begin() + 30));
    model.optimizer.restart();
    EXPECT_EQ(next_rates(model, 30), Values(expected.begin() + 30, expected.end()));
  }
}

}  // namespace
}  // namespace test
