#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "workloads.hpp"

namespace perf {

struct Contender {
  std::string name;
  std::function<void()> work;
  std::function<void()> before = [] {};  ///< not timed
};

/// The contenders take turns, so that a noisy machine slows them alike. Each gets a counter with
/// its median seconds per call.
inline void race(benchmark::State& state, std::int64_t calls,
                 const std::vector<Contender>& contenders) {
  using Clock = std::chrono::steady_clock;
  std::map<std::string, std::vector<double>> times;
  while (state.KeepRunning()) {
    for (const Contender& contender : contenders) {
      contender.before();
      const Clock::time_point start = Clock::now();
      for (std::int64_t call = 0; call < calls; ++call) contender.work();
      Space().fence();
      const std::chrono::duration<double> seconds = Clock::now() - start;
      times[contender.name].push_back(seconds.count() / static_cast<double>(calls));
    }
    state.SetIterationTime(times[contenders.front().name].back());
  }
  for (auto& [name, seconds] : times) {
    std::sort(seconds.begin(), seconds.end());
    state.counters[name] = seconds[seconds.size() / 2];
  }
}

template <class... Arguments>
void enter(const std::string& name, Arguments&&... arguments) {
  benchmark::RegisterBenchmark(name.c_str(), std::forward<Arguments>(arguments)...)
      ->UseManualTime()
      ->Iterations(21)
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace perf
