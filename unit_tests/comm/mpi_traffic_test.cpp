#include "comm/comm.hpp"
#include "support/model.hpp"
#include "support/mpi_calls.hpp"
#include "support/scenario.hpp"
#include "support/spy.hpp"

namespace test {
namespace {

using Counts = std::map<std::string, std::int64_t>;

class RanksTraffic : public testing::Test {
 protected:
  void SetUp() override {
    if (ranks() == 1) GTEST_SKIP() << "one rank sends nothing";
  }

  static MpiCalls steady_step(Optimizer& optimizer) {
    optimizer.step();
    return mpi_calls([&] { optimizer.step(); });
  }

  /// Marks the gradients as a backward pass would.
  static void mark(Model& model, std::size_t count) {
    for (std::size_t k = 1; k <= count; ++k) {
      model.optimizer.parameter("p" + std::to_string(model.values.size() - k)).gradient_ready();
    }
  }
};

// The formulas in docs/ranks.md.
TEST_F(RanksTraffic, FollowsTheFormulasWhateverTheNumberOfTensors) {
  constexpr std::int64_t bytes = 9600;
  constexpr std::int64_t messages = 4;
  constexpr std::int64_t opening = 72;
  for (const std::int64_t tensors : {1, 12, 600}) {
    const std::vector<Shape> shapes(tensors, {bytes / 8 / tensors});
    Model replicated("bucket_bytes=2400", world(), shapes);
    MpiCalls seen = steady_step(replicated.optimizer);
    EXPECT_EQ(seen.calls, (Counts{{"Allreduce", 2 + messages}}));
    EXPECT_EQ(seen.bytes, (Counts{{"Allreduce", opening + 8 + bytes}}));
    EXPECT_EQ(replicated.optimizer.state_bytes(), 2 * bytes);

    Model sharded("bucket_bytes=2400 shard_state=true nonfinite=ignore", world(), shapes);
    seen = steady_step(sharded.optimizer);
    EXPECT_EQ(seen.calls,
              (Counts{{"Allreduce", 1}, {"Reduce_scatter", messages}, {"Allgatherv", messages}}));
    EXPECT_EQ(seen.bytes,
              (Counts{{"Allreduce", opening}, {"Reduce_scatter", bytes}, {"Allgatherv", bytes}}));
    EXPECT_NEAR(sharded.optimizer.state_bytes(), 2.0 * bytes / ranks(), 16);

    Model local("bucket_bytes=2400 period=3 nonfinite=ignore", world(), shapes);
    EXPECT_EQ(steady_step(local.optimizer).calls, (Counts{{"Allreduce", 1}}));
    EXPECT_EQ(mpi_calls([&] { local.optimizer.step(); }).bytes,
              (Counts{{"Allreduce", opening + 8 + bytes}}));

    for (const std::int64_t per_sum : {8, 568}) {
      Scenario boxes({per_sum == 8 ? "method=lamb" : "method=lamb reproducible=true",
                      std::vector<Kind>(tensors / 10 + 8, Kind::box)});
      seen = steady_step(boxes.optimizer);
      EXPECT_EQ(seen.calls, (Counts{{"Allreduce", 2 + 2}}));  // it has floats and doubles
      EXPECT_EQ(seen.bytes,
                (Counts{{"Allreduce", opening + per_sum * (1 + 2 * (tensors / 10 + 8))}}));
    }
  }
}

TEST_F(RanksTraffic, BuffersFollowTheFormulas) {
  for (const bool sharded : {false, true}) {
    Model model(talweg::Options("bucket_bytes=2400").set("shard_state", sharded), world(),
                {{1200}});
    const KokkosCalls calls = kokkos_calls([&] { model.optimizer.step(); });
    // Kokkos reports each allocation with its header.
    const auto payload = [&](const std::string& label) {
      const auto count = std::count(calls.allocations.begin(), calls.allocations.end(), label);
      return testing::AllOf(testing::Le(calls.bytes.at(label)),
                            testing::Ge(calls.bytes.at(label) - 256 * count));
    };
    EXPECT_THAT(sharded ? 9600 / ranks() : 9600, payload("talweg::bucket"));
    EXPECT_THAT(2400, payload("talweg::scratch"));
  }
}

TEST_F(RanksTraffic, ACapOfSevenElementsChangesNothing) {
  const Folder folder;
  const auto run = [&] {
    // Parallel HDF5 sends messages of its own.
    const Scenario::Setup setup{"method=lamb reproducible=true checkpoint_io=root",
                                {Kind::replicated, Kind::indexed, Kind::box, Kind::replicated},
                                4,
                                4,
                                false,
                                true};
    Scenario scenario(setup);
    scenario.run(2);
#ifdef TALWEG_ENABLE_HDF5
    scenario.optimizer.save(folder / "state");
    scenario.run(1).optimizer.load(folder / "state");
#endif
    const talweg::Tensor all =
        talweg::Gatherer(Space(), world()).concatenate(Field::of(scenario.run(1).own()));
    const Field result(all.shape);
    talweg::copy(Space(), result, all);
    return result.get();
  };
  const Values uncapped = run();
  EXPECT_GT(uncapped.size(), 200U);
  const std::int64_t usual = std::exchange(talweg::detail::longest_message, 7);
  EXPECT_EQ(mpi_calls([&] { EXPECT_EQ(run(), uncapped); }).longest, 7);
  talweg::detail::longest_message = usual;
}

TEST_F(RanksTraffic, ReadyGradientsLeaveBeforeTheStep) {
  for (const std::string sharded : {"", " shard_state=true"}) {
    const std::vector<Shape> shapes(4, {8});
    Model plain("bucket_bytes=64" + sharded, world(), shapes);
    Model model("bucket_bytes=64" + sharded, world(), shapes);
    model.optimizer.parameter("p3").donate_gradient();
    for (int step = 0; step < 5; ++step) {
      model.fill_gradients(rank());
      const std::size_t count = (rank() + step + 1) % 5;
      MpiCalls early = mpi_calls([&] { mark(model, count); });
      if (step > 0 && sharded.empty()) {
        EXPECT_EQ(early.calls["Iallreduce"], count);
      }
      model.optimizer.step();
    }
    EXPECT_EQ(model.flat(), plain.run(5, rank()).flat());
  }
}

TEST_F(RanksTraffic, AGradientThatStopsBeingAbsentIsWaitedFor) {
  Model model("method=sgd lr=1", world(), {{1}, {1}, {1}});
  Optimizer& optimizer = model.optimizer;
  optimizer.parameter("p0").gradient_present(false).gradient_ready();
  optimizer.step();
  model.values[0].fill(0);
  model.gradients[0].fill(777);
  optimizer.parameter("p2").gradient_ready();
  optimizer.parameter("p0").gradient_present(true);
  optimizer.parameter("p1").gradient_ready();
  model.gradients[0].fill(1);
  optimizer.step();
  EXPECT_EQ(model.values[0].get()[0], -1);
}

TEST_F(RanksTraffic, EarlyMessagesSurviveErrorsAndSecondThoughts) {
  const Folder folder;
  const std::vector<Shape> shapes(3, {8});
  Model model("bucket_bytes=64", world(), shapes);
  Optimizer& optimizer = model.optimizer;
  const bool first = rank() == 0;
  const std::vector<std::function<void()>> surprises{
      [] {},
      [&] {
        if (!first) optimizer.add("p0", Field({1}));
        EXPECT_FAILS(optimizer.step(), invalid_argument, "already");
      },
      [&] { optimizer.rebind("p2", model.values[2], model.gradients[2] = Field({8})); },
      [&] {
        model.fill_gradients(rank());
        if (first) mark(model, 3);
      },
      [&] { optimizer.sample_weight(2); },
#ifdef TALWEG_ENABLE_HDF5
      [&] {
        model.fill_gradients(rank());
        optimizer.save(folder / "state");
      },
#endif
  };
  for (const auto& surprise : surprises) {
    for (const Field& gradient : model.gradients) gradient.fill(99);
    if (optimizer.step_count() == 0) model.fill_gradients(rank());
    if (first) mark(model, 3);
    surprise();
    model.run(1, rank());
  }
  const auto steps = static_cast<int>(surprises.size());
  EXPECT_THAT(model.flat(), near(Model("", world(), shapes).run(steps, rank()).flat(), 1e-15));
}

}  // namespace
}  // namespace test
