// How messages leave a device: through pinned memory, or straight from its own.

#include "core/mock_device.hpp"
#include "support/device.hpp"
#include "support/methods.hpp"
#include "support/model.hpp"
#include "support/scenario.hpp"

namespace test {
namespace {

/// The mock device then acts as it would under a GPU-aware MPI. A real device has such an MPI only
/// if TALWEG_TEST_GPU_AWARE_MPI says so.
class RanksGpuAwareMpi : public testing::Test {
  void SetUp() override {
    SKIP_ON_THE_HOST();
    if (!std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace> &&
        std::getenv("TALWEG_TEST_GPU_AWARE_MPI") == nullptr)
      GTEST_SKIP() << "it needs TALWEG_TEST_GPU_AWARE_MPI=1";
  }

  talweg::detail::mock_device::Exposure exposure_;
};

TEST_F(RanksGpuAwareMpi, GivesTheBitsOfStagedMessagesInEveryDistribution) {
  for (const std::string& options :
       {exercising("adam"), exercising("lamb") + "shard_state=true", exercising("sgd") + "period=2",
        exercising("shampoo"), exercising("muon")}) {
    for (const char* buckets : {"", " bucket_bytes=64"}) {
      const auto run = [&](const char* aware) {
        return Scenario({options + buckets + aware,
                         {Kind::replicated, Kind::box, Kind::replicated, Kind::owned}})
            .run(4)
            .own();
      };
      EXPECT_EQ(run(" gpu_aware_mpi=true"), run("")) << options << buckets;
    }
  }
}

TEST_F(RanksGpuAwareMpi, GivesTheBitsOfStagedMessagesWithLayersAndWithOverlap) {
  for (const char* method : {"kfac", "adam"}) {
    const auto run = [&](const char* aware) {
      Model model(exercising(method) + "bucket_bytes=64 " + aware, world());
      for (int step = 0; step < 5; ++step) {
        model.fill_gradients(rank());
        if (step > 1) model.optimizer.parameter("p4").gradient_ready();
        model.step();
      }
      return model.flat();
    };
    EXPECT_EQ(run("gpu_aware_mpi=true"), run("")) << method;
  }
}

TEST_F(RanksGpuAwareMpi, CopiesNoGradientToTheHost) {
  for (const char* method : {"method=adam", "method=muon"}) {
    Model model(method + std::string(" gpu_aware_mpi=true"), world(), {{40, 50}, {50, 40}});
    model.run(2);
    EXPECT_LT(DeviceCounts::of([&] { model.step(); }).bytes_down, 100);
  }
}

TEST(RanksStaging, WaitsOnceForEachMessage) {
  SKIP_ON_THE_HOST();
  if (ranks() == 1) GTEST_SKIP() << "one rank sends nothing";
  for (const int trips : {1, 2}) {
    const auto counts = [&](std::int64_t messages) {
      Model model(talweg::Options("method=adam nonfinite=ignore bucket_bytes=672")
                      .set("shard_state", trips == 2),
                  world(), {{84 * messages}});
      model.run(2);
      return DeviceCounts::of([&] { model.step(); });
    };
    EXPECT_EQ(counts(9).waits, 9 * trips);
    EXPECT_EQ(counts(9).allocations, 0);
  }
}

}  // namespace
}  // namespace test
