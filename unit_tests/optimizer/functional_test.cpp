#include "support/device.hpp"
#include "support/model.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

namespace functional = talweg::functional;

TEST(Functional, GivesTheOptimizersBits) {
  for (const functional::Function function :
       {functional::sgd, functional::adam, functional::adamw, functional::adamax, functional::nadam,
        functional::radam, functional::adagrad, functional::adadelta, functional::rmsprop,
        functional::rprop, functional::lars, functional::lamb, functional::lion}) {
    const std::string method = std::string("method=") + function.method;
    Model model(method + " lr=0.1 warmup_steps=3", {}, {{5, 7}}, ScalarType::float32);
    const Field x = Field({5, 7}, ScalarType::float32).set(model.flat());
    functional::State state;
    for (const std::string& name : functional::state_names(method)) {
      state.arrays[name] = Field({5, 7}, ScalarType::float32).tensor();
    }
    for (int step = 0; step < 7; ++step) {
      model.run(1);
      function(Space(), x, model.gradients[0], state, "lr=0.1 warmup_steps=3");
    }
    EXPECT_EQ(x.get(), model.flat()) << method;
    EXPECT_EQ(state.step, 7);
  }
}

TEST(Functional, UpdatesTheCallersState) {
  const Field x = Field::of({1});
  const Field v = Field::of({6});
  const Field u = Field::of({0});
  functional::State state{{{"square_avg", v}, {"acc_delta", u}}};
  functional::adadelta(Space(), x, Field::of({0}), state, "rho=0.5 eps=1");
  EXPECT_EQ(v.get()[0], 3);
  v.fill(2);
  functional::adadelta(Space(), x, Field::of({2}), state, "rho=0.5 eps=1");
  EXPECT_EQ(Values({x.get()[0], v.get()[0], u.get()[0]}), Values({0, 3, 0.5}));
  functional::adadelta(Space(), x, {}, state);
  EXPECT_EQ(state.step, 2);
}

TEST(Functional, AllocatesNoArraysAfterItsFirstCallsAndWaitsOnce) {
  const auto update = [](const functional::Function& function, std::int64_t size) {
    const Field x({size});
    const Field g = Field({size}).fill(1);
    functional::State state{{{"exp_avg", Field({size})}, {"exp_avg_sq", Field({size})}}};
    DeviceCounts counts;
    const KokkosCalls calls =
        kokkos_calls([&] { counts = DeviceCounts::of([&] { function(Space(), x, g, state); }); });
    EXPECT_THAT(x.get(), near(Values(size, -1e-3), 1e-8));
    return std::pair{counts.allocations + calls.allocations.size(), counts.waits};
  };
  update(functional::adam, 9000);
  update(functional::lamb, 9000);
  for (const std::int64_t size : {9000, 5}) {
    EXPECT_THAT(update(functional::adam, size), testing::Pair(0, testing::Le(1)));
    EXPECT_THAT(update(functional::lamb, size), testing::Pair(0, testing::Le(2)));
  }
}

TEST(Functional, RefusesBadState) {
  const Field x = Field::of({1});
  const Field g = Field::of({1});
  const Field v({1});
  const auto call = [&](functional::State state, const char* options = "") {
    functional::adadelta(Space(), x, g, state, options);
  };
  EXPECT_FAILS(call({{{"square_avg", v}}}), invalid_argument, "square_avg and acc_delta");
  EXPECT_FAILS(call({{{"square_avg", v}, {"acc_delta", v}}}), invalid_argument, "overlaps");
  EXPECT_FAILS(call({{{"square_avg", v}, {"acc_delta", g}}}), invalid_argument, "overlaps");
  EXPECT_FAILS(call({{{"square_avg", v}, {"acc_delta", Field({2})}}}), invalid_argument,
               "acc_delta");
  EXPECT_FAILS(call({{{"square_avg", v}, {"acc_delta", Field({1})}}, -1}), invalid_argument, "-1");
  EXPECT_FAILS(call({}, "method=adam"), invalid_option, "adadelta");
  EXPECT_FAILS(call({}, "clip_norm=1"), invalid_option, "clip_norm");
  EXPECT_EQ(x.get()[0], 1);
}

}  // namespace
}  // namespace test
