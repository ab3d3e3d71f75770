#include <cmath>

#include "support/methods.hpp"
#include "support/model.hpp"

namespace test {
namespace {

class RanksHugeGradients : public testing::TestWithParam<std::string> {};

/// The methods whose state holds no squares of the gradient.
bool takes_any_size(const std::string& method, ScalarType type) {
  return method == "sgd" || method == "adamax" || method == "rprop" || method == "lion" ||
         method == "muon" || (method == "lars" && type == ScalarType::float32);
}

TEST_P(RanksHugeGradients, AreRefusedOrSkippedBeforeTheySpoilTheState) {
  for (const ScalarType type : real_types) {
    const auto make = [&](const char* more) {
      return Model(exercising(GetParam()) + more, world(), {{4, 3}}, type);
    };
    const auto spike = [&](Model& model) {
      Values gradient = model.next_gradient(0);
      if (rank() == ranks() - 1) gradient[5] = type == ScalarType::float32 ? 1e22 : 1e160;
      model.gradients[0].set(gradient);
      return model.step();
    };
    Model refusing = make("");
    refusing.run(4);
    if (takes_any_size(GetParam(), type)) {
      spike(refusing);
      for (const double value : refusing.run(3).flat()) EXPECT_TRUE(std::isfinite(value));
      continue;
    }
    EXPECT_FAILS(spike(refusing), nonfinite_gradient, "step 5 refused", "\"p0\"", "overflow");
    Model skipping = make("nonfinite=skip");
    EXPECT_TRUE(spike(skipping.run(4)).skipped);
    const Values undisturbed = make("").run(8).flat();
    EXPECT_EQ(refusing.run(4).flat(), undisturbed);
    EXPECT_EQ(skipping.run(4).flat(), undisturbed);
    for (const char* remedy : {"clip_norm=1", "clip_value=1"}) {
      Model clipping = make(remedy);
      EXPECT_FALSE(spike(clipping.run(4)).skipped);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Ranks, RanksHugeGradients, testing::ValuesIn(gradient_methods()),
                         [](const auto& one) { return one.param; });

TEST(HugeGradients, AreClippedToTheUsualLengthFromTheTopOfTheRange) {
  for (const ScalarType type : real_types) {
    for (const double limit : {1.0, 1e-9}) {
      const Field x({2}, type);
      Optimizer optimizer(Space(), talweg::Options("method=sgd lr=1").set("clip_norm", limit));
      optimizer.add("x", x, Field({2}, type).fill(type == ScalarType::float32 ? 3e38 : 1.7e308));
      optimizer.step();
      EXPECT_THAT(x.get(), near(Values(2, -limit / std::sqrt(2)), 1e-5 * limit));
    }
  }
}

}  // namespace
}  // namespace test
