#pragma once

// Every kernel is launched through these functions: on the caller's execution-space instance, with
// a label and 64-bit indices. Pass a label that already is a std::string, because constructing one
// would allocate.

#include <atomic>
#include <cstdint>
#include <string>

#include "core/back_ends.hpp"
#include "core/crowding.hpp"
#include "core/executor.hpp"
#include "core/mock_device.hpp"

namespace talweg::detail {

/// Makes a functor travel as the kernel's argument. CUDA would otherwise pass one of 512 bytes or
/// more through constant memory, and wait for the last kernel that has used that.
using AsArgument = Kokkos::Experimental::WorkItemProperty::HintLightWeight_t;

template <class Space>
using Indices = Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>, AsArgument>;

using Teams = Kokkos::TeamPolicy<DeviceSpace, Kokkos::LaunchBounds<largest_team>, AsArgument>;
using Team = Teams::member_type;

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
///
/// SYCL knows a kernel by the name of its functor's type, so two files must not use one name, even
/// in unnamed namespaces. A test looks for that among this function's symbols, so it is not
/// inlined.
template <class Policy, class Functor>
[[gnu::noinline]] void queue_kernel(const Executor& executor, const std::string& label,
                                    const Policy& policy, const Functor& functor) {
  if (executor.is_device()) ++device_counts().launches;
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
  if (executor.is_alone()) {
    for (std::int64_t i = 0; i < count; ++i) functor(i);
    return;
  }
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
  if (executor.is_alone()) {
    for (std::int64_t i = 0; i < count; ++i) functor(i, sum);
    return sum;
  }
  const auto reduce = [&] {
    with_space(executor, [&](const auto& space) {
      using Space = std::decay_t<decltype(space)>;
      Kokkos::parallel_reduce(label, Indices<Space>(space, 0, count), functor, sum);
    });
  };
  executor.is_mock() ? mock_device::enqueue(reduce) : reduce();
  executor.fence();
  return sum;
}

/// Runs the tasks from `first` on, and adds up how long they take.
template <class Functor>
struct TimedTasks {
  Functor functor;
  std::int64_t first;
  std::atomic<Crowding::Clock::rep>* work;

  void operator()(std::int64_t task) const {
    const auto start = Crowding::Clock::now();
    functor(first + task);
    *work += (Crowding::Clock::now() - start).count();
  }
};

/// Runs host-only `functor(task)` for each task, on an executor that is not a device. There should
/// be about one task for each thread. The calling thread takes a single task itself, because waking
/// the others takes longer than a small kernel, and takes more on a crowded machine. A profiling
/// tool still sees a launch.
template <class Functor>
void launch_tasks(const Executor& executor, const std::string& label, std::int64_t tasks,
                  const Functor& functor) {
  using Clock = Crowding::Clock;
  if (tasks == 0) return;
  const bool must_launch = !host_launches_wait || Kokkos::Profiling::profileLibraryLoaded();
  if (executor.is_alone() || (tasks == 1 && !must_launch)) {
    const SerialBlas alone;
    for (std::int64_t task = 0; task < tasks; ++task) functor(task);
    return;
  }
  const auto& space = executor.execution().as<HostSpace>();
  if (must_launch) return Kokkos::parallel_for(label, Indices<HostSpace>(space, 0, tasks), functor);
  Crowding& crowding = Crowding::here();
  std::int64_t done = 0;
  Clock::time_point start = Clock::now();
  for (const auto end = crowding.alone_until(start); start < end; start = Clock::now()) {
    const SerialBlas alone;
    functor(done++);
    if (done == tasks) return;
  }
  std::atomic<Clock::rep> work = 0;
  Kokkos::parallel_for(label, Indices<HostSpace>(space, 0, tasks - done),
                       TimedTasks<Functor>{functor, done, &work});
  const Clock::time_point end = Clock::now();
  crowding.note(end, end - start, Clock::duration(work));
}

/// Runs `functor(team)` for each team, on a device executor.
template <class Functor>
void launch_teams(const Executor& executor, const std::string& label, std::int64_t teams,
                  const Functor& functor) {
  if (teams == 0) return;
  const Teams policy(executor.execution().as<DeviceSpace>(), static_cast<int>(teams),
                     executor.team_size());
  queue_kernel(executor, label, policy, functor);
}

/// Combines the `own` values of a team's threads with Kokkos::Sum or Kokkos::Max, and returns the
/// result to all of them.
template <class Reducer>
KOKKOS_INLINE_FUNCTION auto over_team(const Team& team, typename Reducer::value_type own) {
  team.team_reduce(Reducer(own));
  team.team_barrier();  // Kokkos 3 may begin the next reduction before this result is read
  return own;
}

}  // namespace talweg::detail
