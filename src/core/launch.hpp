#pragma once

// Every kernel is launched through these functions: on the caller's execution-space instance, with
// a label and 64-bit indices. Pass a label that already is a std::string, because constructing one
// would allocate.

#include <cstdint>
#include <string>

#include "core/executor.hpp"
#include "core/kokkos_versions.hpp"
#include "core/mock_device.hpp"

namespace talweg::detail {

using DeviceSpace = Kokkos::DefaultExecutionSpace;
using HostSpace = Kokkos::DefaultHostExecutionSpace;
using Team = Kokkos::TeamPolicy<DeviceSpace>::member_type;

template <class Space>
using Indices = Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>>;

/// Calls `function` with the executor's Kokkos execution-space instance.
template <class Function>
void with_space(const Executor& executor, Function&& function) {
  const Execution& execution = executor.execution();
  if (execution.is_default()) {  // NOLINT(bugprone-branch-clone): alike only in a host-only build
    function(execution.as<DeviceSpace>());
  } else {
    function(execution.as<HostSpace>());
  }
}

/// Calls Kokkos::parallel_for, or on the mock device queues that call until the next fence.
template <class Policy, class Functor>
void queue_kernel([[maybe_unused]] const Executor& executor, const std::string& label,
                  const Policy& policy, const Functor& functor) {
  if constexpr (std::is_same_v<typename Policy::execution_space, HostSpace> &&
                std::is_same_v<DeviceSpace, HostSpace>) {
    if (executor.is_mock())
      return mock_device::enqueue([=] { Kokkos::parallel_for(label, policy, functor); });
  }
  Kokkos::parallel_for(label, policy, functor);
}

/// Runs `functor(i)` for each i < count, on a host or a device executor.
template <class Functor>
void launch(const Executor& executor, const std::string& label, std::int64_t count,
            const Functor& functor) {
  if (count == 0) return;
  with_space(executor, [&](const auto& space) {
    using Space = std::decay_t<decltype(space)>;
    queue_kernel(executor, label, Indices<Space>(space, 0, count), functor);
  });
}

/// Calls `functor(i, sum)` for each i < count, waits, and returns the sum modulo 2⁶⁴ of what the
/// calls added to `sum`.
template <class Functor>
std::uint64_t launch_sum(const Executor& executor, const std::string& label, std::int64_t count,
                         const Functor& functor) {
  std::uint64_t sum = 0;
  const auto reduce = [&] {
    with_space(executor, [&](const auto& space) {
      using Space = std::decay_t<decltype(space)>;
      Kokkos::parallel_reduce(label, Indices<Space>(space, 0, count), functor, sum);
    });
  };
  executor.is_mock() ? mock_device::enqueue(reduce) : reduce();
  if (executor.is_mock()) executor.fence();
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
  queue_kernel(executor, label, policy, functor);
}

}  // namespace talweg::detail
