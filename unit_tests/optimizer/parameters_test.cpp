#include "support/model.hpp"

namespace test {
namespace {

using talweg::Tensor;

TEST(Parameters, BadArraysAreRefusedAndLeaveNoTrace) {
  Optimizer optimizer(Space(), "method=sgd lr=1");
  const Field x({2, 3});
  const Field g = Field({2, 3}).fill(1);
  optimizer.add("x", x, g);
  const auto altered = [](const auto& change) {
    Tensor tensor = Field({2, 3}).tensor();
    change(tensor);
    return tensor;
  };
  EXPECT_FAILS(optimizer.add("x", Field({1})), invalid_argument, "already", "\"x\"");
  EXPECT_FAILS(optimizer.add("", Field({1})), invalid_argument, "name");
  EXPECT_FAILS(optimizer.add("a\nb", Field({1})), invalid_argument, "name");
  EXPECT_FAILS(optimizer.add("y", x), invalid_argument, "\"y\" overlaps parameter \"x\"");
  EXPECT_FAILS(optimizer.add("y", g), invalid_argument, "overlaps the gradient of \"x\"");
  EXPECT_FAILS(optimizer.add("y", Field({2, 3}), x), invalid_argument, "overlaps parameter \"x\"");
  EXPECT_FAILS(optimizer.rebind("x", x, x), invalid_argument, "overlaps its gradient");
  EXPECT_FAILS(optimizer.add("y", Field({2, 3}), Field({3, 2})), invalid_argument, "3x2", "2x3");
  EXPECT_FAILS(optimizer.add("y", Field({2}), Field({2}, ScalarType::float32)), invalid_argument,
               "float32");
  EXPECT_FAILS(optimizer.add("y", Field({2}, ScalarType::int32)), invalid_argument, "int32");
  EXPECT_FAILS(optimizer.add("y", Field({1, 1, 1, 1, 1, 1, 1, 1})), invalid_argument,
               "0 to 7 axes");
  EXPECT_FAILS(optimizer.add("y", {}), invalid_argument, "missing");
  EXPECT_FAILS(optimizer.add("y", altered([](Tensor& t) { t.writable = false; })), invalid_argument,
               "const");
  EXPECT_FAILS(optimizer.add("y", altered([](Tensor& t) { t.strides[0] = 2; })), invalid_argument,
               "itself");
  EXPECT_FAILS(optimizer.add("y", altered([](Tensor& t) { t.shape[0] = -2; })), invalid_argument,
               "negative");
  EXPECT_FAILS(optimizer.add("y", altered([](Tensor& t) { t.shape[0] = INT64_MAX; })),
               invalid_argument, "large");
  EXPECT_FAILS(optimizer.add("y", altered([](Tensor& t) { t.data = nullptr; })), invalid_argument,
               "null");
  const auto elsewhere = [](Tensor& t) {
    t.memory = t.memory == talweg::Memory::host ? talweg::Memory::device : talweg::Memory::host;
  };
  EXPECT_FAILS(optimizer.add("y", altered(elsewhere)), invalid_argument, "memory");
  EXPECT_FAILS(optimizer.rebind("x", Field({6})), invalid_argument, "6", "2x3");
  EXPECT_FAILS(optimizer.parameter("X"), invalid_argument, "did you mean \"x\"");
  EXPECT_EQ(optimizer.names(), std::vector<std::string>{"x"});
  optimizer.step();
  EXPECT_EQ(x.get(), Values(6, -1));
}

TEST(Parameters, MayInterleaveAndShareAGradientUnlessItIsDonated) {
  const Kokkos::View<double**, Kokkos::LayoutRight> both("both", 3, 2);
  const Field g = Field::of({1, 2, 3});
  Optimizer optimizer(Space(), "method=sgd lr=1");
  optimizer.add("u", Kokkos::subview(both, Kokkos::ALL, 0), g);
  optimizer.add("v", Kokkos::subview(both, Kokkos::ALL, 1), g).set("lr", 10);
  EXPECT_FAILS(optimizer.parameter("u").donate_gradient(), invalid_argument, "donated", "\"v\"");
  optimizer.step();
  const auto host = Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), both);
  EXPECT_EQ(Values(host.data(), host.data() + 6), Values({-1, -10, -2, -20, -3, -30}));
}

TEST(Parameters, MayTradeMemoryWhenReboundButNotEndUpSharingIt) {
  Model model("method=sgd lr=1", {}, {{3}, {3}});
  model.optimizer.rebind("p0", model.values[1], model.gradients[0]);
  EXPECT_FAILS(model.run(1), invalid_argument, "overlaps");
  model.optimizer.rebind("p1", model.values[0], model.gradients[1]);
  model.values[1].fill(0);
  model.gradients[0].fill(2);
  model.optimizer.step();
  EXPECT_EQ(model.values[1].get(), Values(3, -2));
}

TEST(Parameters, BadBoundsAreRefused) {
  Optimizer optimizer(Space(), "");
  talweg::Parameter x = optimizer.add("x", Field({2}));
  EXPECT_FAILS(x.bounds(2, 1), invalid_argument, "\"x\"", "[2, 1]");
  EXPECT_FAILS(x.bounds(nan, 1), invalid_argument, "nan");
  EXPECT_FAILS(x.bounds(inf, inf), invalid_argument, "no finite");
  EXPECT_FAILS(x.bounds(Field::of({0, 2}), Field::of({1, 1})), invalid_argument, "at 1 of");
  EXPECT_FAILS(x.bounds({}, Field::of({nan, -inf})), invalid_argument, "at 2 of");
  EXPECT_FAILS(x.bounds(Field({3}), {}), invalid_argument, "lower bound");
}

TEST(Parameters, InheritOptionsUnlessTheyOverrideThem) {
  Model model("method=adam lr=0.5 beta1=0.25 warmup_steps=3");
  const talweg::Parameter plain = model.optimizer.parameter("p0");
  const talweg::Parameter tweaked = model.optimizer.parameter("p1").options("beta1=0.75");
  const talweg::Parameter named = model.optimizer.parameter("p2").options("method=adam");
  model.optimizer.set("lr", 0.125);
  EXPECT_EQ(plain.get("lr"), 0.125);
  EXPECT_EQ(tweaked.get("lr"), 0.125);
  EXPECT_EQ(tweaked.get("beta1"), 0.75);
  EXPECT_EQ(named.get("lr"), 1e-3);
  EXPECT_EQ(named.get("beta1"), 0.9);
  EXPECT_EQ(named.get("warmup_steps"), 3);
  EXPECT_FAILS(model.optimizer.parameter("p0").options("clip_norm=1"), invalid_option, "\"p0\"",
               "whole optimizer");
  EXPECT_FAILS(model.optimizer.set("method", "sgd"), invalid_option, "beta1");
  EXPECT_FAILS(model.optimizer.get("rl"), invalid_option, "did you mean \"lr\"");
}

TEST(Parameters, OptionsThatShapeTheStateFreezeAtTheFirstUpdate) {
  Model model("method=sgd");
  model.optimizer.options("method=rmsprop momentum=0.5");
  model.run(1);
  EXPECT_FAILS(model.optimizer.options("lr=9 centered=true"), invalid_option, "\"centered\"",
               "first update");
  EXPECT_FAILS(model.optimizer.set("momentum", 0), invalid_option, "momentum");
  EXPECT_FAILS(model.optimizer.set("bucket_bytes", 64), invalid_option, "created");
  EXPECT_EQ(model.run(2).flat(), Model("method=rmsprop momentum=0.5").run(3).flat());
  model.optimizer.set("momentum", 0.75);
  EXPECT_EQ(model.optimizer.get("momentum"), 0.75);
}

TEST(Parameters, AStepNeedsParametersAndSamples) {
  Optimizer optimizer(Space(), "");
  EXPECT_FAILS(optimizer.step(), invalid_argument, "no parameter");
  optimizer.add("x", Field({1}), Field({1}));
  EXPECT_FAILS(optimizer.sample_weight(-1), invalid_argument, "-1");
  EXPECT_FAILS(optimizer.sample_weight(nan), invalid_argument, "nan");
  optimizer.sample_weight(0);
  EXPECT_FAILS(optimizer.step(), invalid_argument, "weight 0");
}

}  // namespace
}  // namespace test
