#include <cmath>
#include <map>
#include <set>

#include "support/device.hpp"
#include "support/methods.hpp"
#include "support/model.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using testing::Each;
using testing::StartsWith;

/// What every method must do, on any number of ranks. Each rank has the same gradients.
class Contract : public testing::TestWithParam<std::string> {
 protected:
  static talweg::Options options(const std::string& more = "") {
    return talweg::Options(exercising(GetParam())).update(more);
  }
};

TEST_P(Contract, Converges) {
  const std::map<std::string, double> rates{{"adadelta", 10},      {"lars", 5},
                                            {"adagrad", 1},        {"sgd", 0.2},
                                            {"lingvo_shampoo", 1}, {"kfac", 0.02}};
  talweg::Options defaults("schedule=cosine decay_steps=500");
  defaults.set("method", GetParam())
      .set("lr", rates.count(GetParam()) > 0 ? rates.at(GetParam()) : 0.1);
  if (GetParam() == "lingvo_shampoo") defaults.set("start_preconditioning_steps", 10);
  if (GetParam() == "kfac") defaults.set("norm_constraint", 0);
  for (const ScalarType type : real_types) {
    Model model(defaults, world(), {{4, 3}}, type);
    const Values target = random_values(12, 77);
    for (int step = 0; step < 500; ++step) {
      Values gradient = model.flat();
      for (int i = 0; i < 12; ++i) gradient[i] = (1 + i / 4.0) * (gradient[i] - target[i]);
      model.gradients[0].set(gradient);
      model.step();
    }
    EXPECT_THAT(model.flat(), near(target, 0.02));
  }
}

TEST_P(Contract, GivesTheSameResultInEveryLayout) {
  const std::vector<Shape> shapes{{}, {0}, {3, 0, 2}, {33}, {70, 67}, {2, 1, 2, 3, 1, 2, 2}};
  for (const ScalarType type : real_types) {
    const Values expected = Model(options(), world(), shapes, type).run(3).flat();
    for (const Layout layout : layouts) {
      Model model(options(), world(), shapes, type, layout);
      // Only a norm's order of summation may differ.
      EXPECT_THAT(model.run(3).flat(),
                  near(expected, type == ScalarType::float32 ? 2.4e-7 : 1e-15));
      for (const Field& field : model.values) EXPECT_TRUE(field.gaps_untouched());
    }
  }
}

TEST_P(Contract, TreatsAScalarAsOneElementAndPassesOverEmptyTensors) {
  if (GetParam() == "kfac") GTEST_SKIP() << "these shapes make no layer";
  Model scalar(options(), world(), {{}, {0}});
  const Values start = scalar.flat();
  EXPECT_EQ(scalar.run(4).flat(), Model(options(), world(), {{1}}).run(4).flat());
  EXPECT_NE(scalar.flat(), start);
  EXPECT_EQ(Model(options(), world(), {{0, 4}}).run(2).optimizer.step_count(), 2);
}

TEST_P(Contract, LeavesGradientsUntouched) {
  Model model(options("maximize=true clip_norm=0.5 clip_value=1 gradient_scale=3 bucket_bytes=64"),
              world());
  model.optimizer.sample_weight(rank() + 1);
  model.run(1).fill_gradients();
  std::vector<Values> before;
  for (const Field& gradient : model.gradients) before.push_back(gradient.get());
  model.step();
  for (std::size_t i = 0; i < before.size(); ++i) EXPECT_EQ(model.gradients[i].get(), before[i]);
}

TEST_P(Contract, ASteadyStepAllocatesNothingAndLabelsItsKernels) {
  Model model(options("clip_norm=1"), world());
  model.optimizer.parameter("p1").bounds(Field({7}).fill(-1), {});
  model.run(2);
  model.optimizer.set("lr", 0.01);
  model.optimizer.parameter("p3").gradient_present(false);
  const auto step = [&] { model.step(); };
  if (copies_allocate_nothing()) {
    EXPECT_EQ(heap_allocations(step), 0);
  }
  const KokkosCalls calls = kokkos_calls(step);
  EXPECT_THAT(calls.allocations, testing::IsEmpty());
  EXPECT_THAT(calls.kernels, testing::Contains(StartsWith("talweg::" + GetParam())));
  EXPECT_THAT(calls.kernels, Each(testing::AnyOf(StartsWith("talweg::"),
                                                 StartsWith("Kokkos::Impl::host_space_deepcopy"))));
  EXPECT_THAT(calls.fences, Each(testing::Not(testing::HasSubstr("Global"))));
}

TEST_P(Contract, ASteadyStepWaitsOnlyForTheNumbersThatItNeeds) {
  SKIP_ON_THE_HOST();
  const std::set<std::string> measuring{"lars", "lamb", "lingvo_shampoo", "kfac"};
  const std::int64_t own_waits = measuring.count(GetParam());
  const std::map<std::string, std::string> no_refresh{
      {"kfac", " burn_in_steps=0"}, {"lingvo_shampoo", " statistics_computation_frequency=10"}};
  const std::string defaults =
      "method=" + GetParam() + (no_refresh.count(GetParam()) > 0 ? no_refresh.at(GetParam()) : "");
  for (const char* more : {"", " reproducible=true"}) {
    Model model(defaults + more, {}, {{5, 3}, {7}, {4, 4}, {2, 6}});
    model.optimizer.parameter("p1").bounds(Field({7}).fill(-1), {});
    model.optimizer.parameter("p2").set("lr", 1e-4);
    model.run(2);
    EXPECT_EQ(DeviceCounts::of([&] { model.step(); }).waits, own_waits + 1);
    model.optimizer.set("nonfinite", "ignore");
    const DeviceCounts unguarded = DeviceCounts::of([&] { model.step(); });
    EXPECT_EQ(unguarded.waits, own_waits);
    EXPECT_EQ(unguarded.allocations, 0);
  }
}

TEST_P(Contract, LaunchesDoNotGrowWithTheTensors) {
  if (GetParam() == "kfac") GTEST_SKIP() << "each layer has its own statistics";
  const auto launches = [&](std::size_t count) {
    Model model(options(), world(), std::vector<Shape>(count, {3, 2}));
    for (std::size_t i = 0; i < count; ++i) {
      model.optimizer.parameter("p" + std::to_string(i)).set("lr", 1e-3 * static_cast<double>(i));
      model.gradients[i].set(random_values(6, 1));
    }
    model.step();
    const auto kernels = kokkos_calls([&] { model.step(); }).kernels;
    return std::count_if(kernels.begin(), kernels.end(),
                         [](const std::string& label) { return label.rfind("talweg", 0) == 0; });
  };
  EXPECT_EQ(launches(200), launches(8));
}

TEST_P(Contract, ZeroGradientsChangeNothing) {
  talweg::Options quiet = options();
  if (Optimizer(Space(), quiet).resolved_options().find("weight_decay") != std::string::npos) {
    quiet.set("weight_decay", 0);
  }
  for (const ScalarType type : real_types) {
    Model model(quiet, world(), Model::usual_shapes(), type);
    const Values start = model.flat();
    for (int step = 0; step < 8; ++step) model.step();
    EXPECT_EQ(model.flat(), start);
  }
}

TEST_P(Contract, TakesFiniteStepsOnTinyHugeAndSteadyGradients) {
  for (const double size : {1e-42, 1e-25, 0.3, 1e18}) {
    Model model(options(), world(), {{3, 3}}, ScalarType::float32);
    model.gradients[0].fill(size);
    for (int step = 0; step < 20; ++step) model.step();
    for (const double value : model.flat()) EXPECT_TRUE(std::isfinite(value)) << size;
  }
}

TEST_P(Contract, RefusesAnEpsilonThatRoundsToZero) {
  if (Optimizer(Space(), options()).resolved_options().find(" eps=") == std::string::npos) {
    EXPECT_FAILS(Model(options("eps=1e-50"), world()), invalid_option, "unknown option \"eps\"");
    return;
  }
  EXPECT_FAILS(Model(options("eps=1e-50"), world(), {{2}}, ScalarType::float32).run(1),
               invalid_option, "\"eps\"", "rounds to zero");
  EXPECT_EQ(Model(options("eps=1e-50"), world()).run(1).optimizer.step_count(), 1);
}

TEST_P(Contract, ANonFiniteGradientOnAnyRankChangesNothing) {
  const auto varied = options().set("reproducible", GetParam().size() % 2 == 0);
  const Values expected = Model(varied, world()).run(4).flat();
  Model model(varied, world());
  model.run(2);
  for (int culprit = 0; culprit < ranks(); ++culprit) {
    model.fill_gradients();
    if (rank() == culprit) model.gradients[3].fill(nan);
    model.optimizer.set("nonfinite", "error");
    EXPECT_FAILS(model.step(), nonfinite_gradient, "step 3 refused", "\"p3\"",
                 "NaN on rank " + std::to_string(culprit));
    model.optimizer.set("nonfinite", "skip");
    EXPECT_TRUE(model.step().skipped);
  }
  EXPECT_EQ(model.run(2).flat(), expected);
}

TEST_P(Contract, StaysWithinBounds) {
  Model model(options("lr=0.5"), world(), {{40}, {5, 8}});
  const Values lower = random_values(40, 5);
  model.optimizer.parameter("p0").bounds(-0.25, 0.5);
  model.optimizer.parameter("p1").bounds(
      Field({5, 8}, ScalarType::float64, Layout::left).set(lower), {});
  if (GetParam() == "kfac") model.run(1);  // its burn-in moves nothing
  for (int step = 0; step < 4; ++step) {
    model.run(1);
    EXPECT_THAT(model.values[0].get(), Each(testing::AllOf(testing::Ge(-0.25), testing::Le(0.5))));
    EXPECT_THAT(model.values[1].get(), testing::Pointwise(testing::Ge(), lower));
  }
}

TEST_P(Contract, KeepsItsStateWhenRebound) {
  Model model(options(), world());
  model.run(2);
  const Field old = model.values[3];
  const Values left_behind = old.get();
  model.values[3] = Field({5, 3}, ScalarType::float64, Layout::gapped).set(left_behind);
  model.gradients[3] = Field({5, 3});
  model.optimizer.rebind("p3", model.values[3], model.gradients[3]);
  EXPECT_THAT(model.run(3).flat(), near(Model(options(), world()).run(5).flat(), 1e-15));
  EXPECT_EQ(old.get(), left_behind);
}

#ifdef TALWEG_ENABLE_HDF5
TEST_P(Contract, ResumesBitForBitFromEveryStep) {
  const Folder folder;
  const auto varied = options("schedule=cosine warmup_steps=2 decay_steps=9 clip_norm=3");
  for (const ScalarType type : real_types) {
    Model straight(varied, world(), Model::usual_shapes(), type);
    for (int step = 0; step < 7; ++step) {
      straight.optimizer.save(folder / std::to_string(step));
      straight.run(1, rank());
    }
    for (int step = 0; step < 7; ++step) {
      Model resumed(options(), world(), Model::usual_shapes(), type);
      for (const Field& field : resumed.values) field.fill(nan);
      resumed.optimizer.load(folder / std::to_string(step));
      EXPECT_EQ(resumed.run(7 - step, rank()).flat(), straight.flat()) << step;
    }
    straight.optimizer.load(folder / "6");  // back in time, over existing state
    const Values at_six = straight.flat();
    Model again(varied, world(), Model::usual_shapes(), type);
    EXPECT_EQ(at_six, again.run(6, rank()).flat());
    EXPECT_EQ(straight.run(2, rank()).flat(), again.run(2, rank()).flat());
  }
}
#endif

INSTANTIATE_TEST_SUITE_P(Ranks, Contract, testing::ValuesIn(gradient_methods()),
                         [](const auto& method) { return method.param; });

}  // namespace
}  // namespace test
