#pragma once

// Every kernel starts here: on the caller's instance, with a label and 64-bit indices. Labels are
// strings that already exist, because making one would allocate.

#include <cstdint>
#include <string>

#include "core/executor.hpp"
#include "core/kokkos_versions.hpp"

namespace talweg::detail {

using DeviceSpace = Kokkos::DefaultExecutionSpace;
using HostSpace = Kokkos::DefaultHostExecutionSpace;
using Team = Kokkos::TeamPolicy<DeviceSpace>::member_type;

template <class Space>
using Indices = Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>>;

/// Calls `function` with the executor's instance.
template <class Function>
void with_space(const Executor& executor, Function&& function) {
  const Execution& execution = executor.execution();
  if (execution.is_default()) {  // NOLINT(bugprone-branch-clone): alike only in a host-only build
    function(execution.as<DeviceSpace>());
  } else {
    function(execution.as<HostSpace>());
  }
}

/// Runs `functor(i)` for each i < count, on either kind of executor.
template <class Functor>
void launch(const Executor& executor, const std::string& label, std::int64_t count,
            const Functor& functor) {
  if (count == 0) return;
  with_space(executor, [&](const auto& space) {
    using Space = std::decay_t<decltype(space)>;
    Kokkos::parallel_for(label, Indices<Space>(space, 0, count), functor);
  });
}

/// The sum modulo 2⁶⁴ of what `functor(i, sum)` adds, for each i < count. It waits for the result.
template <class Functor>
std::uint64_t launch_sum(const Executor& executor, const std::string& label, std::int64_t count,
                         const Functor& functor) {
  std::uint64_t sum = 0;
  with_space(executor, [&](const auto& space) {
    using Space = std::decay_t<decltype(space)>;
    Kokkos::parallel_reduce(label, Indices<Space>(space, 0, count), functor, sum);
  });
  return sum;
}

/// Runs host-only `functor(task)` for each task, on an executor that is not a device.
template <class Functor>
void launch_tasks(const Executor& executor, const std::string& label, std::int64_t tasks,
                  const Functor& functor) {
  const auto& space = executor.execution().as<HostSpace>();
  if (tasks > 0) Kokkos::parallel_for(label, Indices<HostSpace>(space, 0, tasks), functor);
}

/// Runs `functor(team)` for each team, on a device executor.
template <class Functor>
void launch_teams(const Executor& executor, const std::string& label, std::int64_t teams,
                  const Functor& functor) {
  if (teams == 0) return;
  const Kokkos::TeamPolicy<DeviceSpace> policy(executor.execution().as<DeviceSpace>(),
                                               static_cast<int>(teams), Kokkos::AUTO);
  Kokkos::parallel_for(label, policy, functor);
}

}  // namespace talweg::detail
