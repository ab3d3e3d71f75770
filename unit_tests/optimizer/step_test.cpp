#include <cmath>

#include "support/model.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

/// One step of gradient descent from zero with lr=1 shows the gradient that a method sees.
Values seen_gradient(const std::string& options, const Values& gradient,
                     talweg::StepReport* report = nullptr) {
  Optimizer optimizer(Space(), "method=sgd lr=1 maximize=true " + options);
  std::vector<Field> values;
  for (const double entry : gradient) {
    const std::string name = "p" + std::to_string(values.size());
    optimizer.add(name, values.emplace_back(Shape{1}), Field::of({entry}));
  }
  const talweg::StepReport made = optimizer.step();
  if (report != nullptr) *report = made;
  Values seen;
  for (const Field& field : values) seen.push_back(field.get()[0]);
  return seen;
}

TEST(Step, ScalesThenClipsByValueThenByNorm) {
  EXPECT_EQ(seen_gradient("gradient_scale=0.5", {3, -4}), Values({1.5, -2}));
  EXPECT_EQ(seen_gradient("clip_value=3.5", {3, -4}), Values({3, -3.5}));
  EXPECT_EQ(seen_gradient("clip_norm=5.5", {3, -4}), Values({3, -4}));
  talweg::StepReport report;
  EXPECT_THAT(seen_gradient("gradient_scale=2 clip_value=4 clip_norm=1", {1.5, -50}, &report),
              near({0.6, -0.8}, 1e-15));
  EXPECT_EQ(report.gradient_norm, 5);
  EXPECT_EQ(report.clip_factor, 0.2);
}

TEST(Step, ClipsAGradientWhoseSquareOverflows) {
  talweg::StepReport report;
  for (const char* options : {"clip_norm=1", "clip_norm=1 reproducible=true"}) {
    EXPECT_THAT(seen_gradient(options, {3e200, 4e200}, &report), near({0.6, 0.8}, 1e-15));
    EXPECT_DOUBLE_EQ(report.gradient_norm, 5e200);
  }
}

TEST(Step, GuardsAgainstWhatClippingOrScalingWouldHide) {
  EXPECT_FAILS(seen_gradient("clip_value=1", {1, -inf}), nonfinite_gradient, "\"p1\"",
               "Inf on rank 0");
  EXPECT_FAILS(seen_gradient("gradient_scale=1e10", {1e300}), nonfinite_gradient, "scaled");
}

TEST(Step, IgnoreLetsANaNThroughToItsOwnEntry) {
  talweg::StepReport report;
  const Values seen = seen_gradient("nonfinite=ignore", {2, nan}, &report);
  EXPECT_EQ(seen[0], 2);
  EXPECT_TRUE(std::isnan(seen[1]));
  EXPECT_TRUE(std::isnan(report.gradient_norm));
}

TEST(Step, TheNormCountsEveryEntryOnce) {
  for (const Layout layout : layouts) {
    Model model("method=sgd", {}, {{5000}, {3}, {90, 91}, {}}, ScalarType::float32, layout);
    model.fill_gradients();
    double squares = 0;
    for (const Field& gradient : model.gradients) {
      for (const double entry : gradient.get()) squares += entry * entry;
    }
    EXPECT_EQ(model.optimizer.step().gradient_norm, std::sqrt(squares));  // every sum is exact
  }
}

TEST(Step, ReportsWhatItDid) {
  Model model("lr=0.25");
  model.optimizer.parameter("p1").gradient_present(false);
  const talweg::StepReport report = model.run(1).optimizer.step(1.5);
  EXPECT_TRUE(report.running());
  EXPECT_FALSE(report.skipped);
  EXPECT_EQ(report.step, 2);
  EXPECT_EQ(report.objective, 1.5);
  EXPECT_EQ(report.lr, 0.25);
  EXPECT_EQ(report.updated, 4);
  EXPECT_EQ(report.absent, 1);
  EXPECT_TRUE(std::isnan(model.optimizer.step().objective));
}

TEST(Step, AnAbsentGradientLeavesValuesStateAndCounterAlone) {
  Optimizer gaps(Space(), "method=nadam weight_decay=0.1");
  Optimizer steady(Space(), "method=nadam weight_decay=0.1");
  const Field x = Field::of({1, 2});
  const Field y = Field::of({1, 2});
  const Field g = Field::of({0, 0});
  gaps.add("other", Field::of({1}), Field::of({1}));
  talweg::Parameter parameter = gaps.add("x", x).bounds(1, 1);
  gaps.step();
  parameter.rebind(x, g).bounds(-inf, inf);
  steady.add("y", y, g);
  for (int step = 0; step < 6; ++step) {
    const bool present = step % 2 == 0;
    g.set(present ? random_values(2, step) : Values{nan, nan});
    parameter.gradient_present(present);
    gaps.step();
    if (present) steady.step();
  }
  EXPECT_EQ(x.get(), y.get());
  EXPECT_EQ(parameter.step_count(), 3);
  EXPECT_EQ(gaps.step_count(), 7);
}

TEST(Step, ProjectsOntoBounds) {
  Optimizer optimizer(Space(), "method=sgd lr=1");
  const Field x = Field::of({0, 0, 0});
  const Field upper = Field::of({0.5, 7, inf});
  talweg::Parameter parameter =
      optimizer.add("x", x, Field::of({-1, 1, -1})).bounds(Field::of({0.5, -0.25, -inf}), upper);
  upper.fill(nan);  // it was copied
  optimizer.step();
  EXPECT_EQ(x.get(), Values({0.5, -0.25, 1}));
  parameter.bounds(-1, 1.75);
  optimizer.step();
  EXPECT_EQ(x.get(), Values({1.5, -1, 1.75}));
  parameter.bounds({}, {});
  optimizer.step();
  EXPECT_EQ(x.get(), Values({2.5, -2, 2.75}));
}

TEST(Step, MixesMethodsTypesAndLateParameters) {
  Model model("method=adam lr=0.5 beta1=0.5", {}, {{9}, {9}, {9}});
  model.optimizer.parameter("p1").options("method=rmsprop");
  model.optimizer.parameter("p2").set("beta2", 0.5);
  model.run(2);
  const Field late({2}, ScalarType::float32);
  model.optimizer.add("late", late, Field({2}, ScalarType::float32).fill(3));
  model.run(1);
  const auto alone = [](const char* options, int index) {
    return Model(options, {}, {{9}, {9}, {9}}).run(3).values[index].get();
  };
  EXPECT_EQ(model.values[0].get(), alone("lr=0.5 beta1=0.5", 0));
  EXPECT_EQ(model.values[1].get(), alone("method=rmsprop", 1));
  EXPECT_EQ(model.values[2].get(), alone("lr=0.5 beta1=0.5 beta2=0.5", 2));
  EXPECT_THAT(late.get(), near({-0.5, -0.5}, 1e-7));
  EXPECT_EQ(model.optimizer.state_bytes(), (2 + 1 + 2) * 9 * 8 + 2 * 2 * 4);
}

TEST(Step, RunsOnTheHostSpaceWithPlainArrays) {
  std::vector<float> x{1, 2};
  const std::vector<float> g{4, -4};
  Optimizer optimizer(Kokkos::DefaultHostExecutionSpace(), "method=sgd lr=0.25");
  optimizer.add("x", {x.data(), {2}}, {g.data(), {2}});
  optimizer.step();
  Kokkos::fence();
  EXPECT_EQ(x, std::vector<float>({0, 3}));
}

TEST(RanksStep, ShowsItsPhasesToKokkosTools) {
  Model model("method=soap", world());
  model.run(1);
  EXPECT_THAT(kokkos_calls([&] { model.step(); }).regions,
              testing::IsSupersetOf({"talweg::step", "talweg::reduce", "talweg::guard",
                                     "talweg::prepare", "talweg::apply", "talweg::publish"}));
}

}  // namespace
}  // namespace test
