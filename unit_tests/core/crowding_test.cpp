#include "core/crowding.hpp"

#include "support/model.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using talweg::detail::Crowding;

TEST(Crowding, AStallKeepsShortLaunchesFromTheTeamForAWhile) {
  Crowding crowding;
  const auto now = Crowding::Clock::now();
  crowding.note(now, 100us, 10us);  // the threads have woken up
  crowding.note(now, 60ms, 100ms);  // they have helped, if not as much as they might
  EXPECT_EQ(crowding.alone_until(now), now);
  crowding.note(now, 4ms, 1ms);
  EXPECT_EQ(crowding.alone_until(now + 50ms), now + 53ms);
  EXPECT_EQ(crowding.alone_until(now + 70ms), now + 70ms);
}

TEST(Crowding, ChangesNoBit) {
  for (const std::string method : {"lamb", "soap precondition_frequency=2", "muon"}) {
    const auto run = [&](Crowding::Clock::duration stall) {
      Model model("method=" + method, {}, {{64, 48}, {64, 48}, {48, 48}, {128, 96}});
      for (int step = 0; step < 3; ++step) {
        model.fill_gradients();
        Crowding::here() = {};
        Crowding::here().note(Crowding::Clock::now(), stall, 0ms);
        model.step();
      }
      Crowding::here() = {};
      return model.flat();
    };
    EXPECT_EQ(run(50ms), run(0ms)) << method;
  }
}

}  // namespace
}  // namespace test
