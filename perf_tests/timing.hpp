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

inline double seconds_of(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  Space().fence();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

using Measures = std::map<std::string, double>;

/// Gives each measure a counter with its median over the rounds.
inline void record(benchmark::State& state, const std::function<Measures()>& round) {
  std::map<std::string, std::vector<double>> all;
  while (state.KeepRunning()) {
    state.SetIterationTime(seconds_of([&] {
      for (const auto& [name, value] : round()) all[name].push_back(value);
    }));
  }
  for (auto& [name, values] : all) {
    std::sort(values.begin(), values.end());
    state.counters[name] = values[values.size() / 2];
  }
}

/// The contenders take turns, so that a noisy machine slows them alike. Each gets a counter with
/// its seconds per call.
inline void race(benchmark::State& state, std::int64_t calls,
                 const std::vector<Contender>& contenders) {
  record(state, [&] {
    Measures measures;
    for (const Contender& contender : contenders) {
      contender.before();
      const double seconds = seconds_of([&] {
        for (std::int64_t call = 0; call < calls; ++call) contender.work();
      });
      measures[contender.name] = seconds / static_cast<double>(calls);
    }
    return measures;
  });
}

template <class... Arguments>
auto* enter(const std::string& name, Arguments&&... arguments) {
  return benchmark::RegisterBenchmark(name.c_str(), std::forward<Arguments>(arguments)...)
      ->UseManualTime()
      ->Iterations(21)
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace perf
