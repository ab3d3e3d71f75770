#include "support/field.hpp"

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

}  // namespace
}  // namespace test
