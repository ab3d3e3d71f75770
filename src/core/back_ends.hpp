#pragma once

// Everything that differs between Kokkos's back ends, apart from their libraries for dense algebra.

#include <cstddef>
#include <optional>
#include <type_traits>

#include "core/kokkos_versions.hpp"

namespace talweg::detail {

using DeviceSpace = Kokkos::DefaultExecutionSpace;
using HostSpace = Kokkos::DefaultHostExecutionSpace;

/// Host memory that the device can copy from and to while the host goes on.
#if defined(KOKKOS_ENABLE_CUDA)
using PinnedMemory = Kokkos::CudaHostPinnedSpace;
#elif KOKKOS_VERSION >= 40000
using PinnedMemory = Kokkos::SharedHostPinnedSpace;
#elif defined(KOKKOS_ENABLE_HIP)
using PinnedMemory = Kokkos::Experimental::HIPHostPinnedSpace;
#else
using PinnedMemory = Kokkos::HostSpace;
#endif

/// The memory space to allocate from. In SYCL, memory belongs to the context of a queue.
template <class Memory, class Space>
Memory memory_space_for([[maybe_unused]] const Space& space) {
#ifdef KOKKOS_ENABLE_SYCL
  if constexpr (std::is_same_v<Space, DeviceSpace>) return Memory(space.sycl_queue());
#endif
  return Memory();
}

/// CUDA and HIP let queued work finish before they free memory. SYCL does not.
#ifdef KOKKOS_ENABLE_SYCL
inline constexpr bool freeing_waits = false;
#else
inline constexpr bool freeing_waits = true;
#endif

/// Whether a kernel on the host has ended when its launch returns.
#ifdef KOKKOS_ENABLE_HPX
inline constexpr bool host_launches_wait = false;
#else
inline constexpr bool host_launches_wait = true;
#endif

/// Every kernel is compiled so that a team of this many threads has enough registers.
inline constexpr int largest_team = 256;

/// The number of threads in each team. Kokkos::AUTO would work that out anew at every launch, and
/// would make the order of a sum depend on the compiler's use of registers.
int team_size_on(const DeviceSpace& space);

/// A number that instances share if they can use each other's memory.
std::size_t device_of(const DeviceSpace& space);

/// The number by which DLPack knows the device of Kokkos, which must be running.
int device_number();

/// The device that this thread has chosen through CUDA or HIP, if it has chosen one.
std::optional<int> callers_device();

/// An instance that queues its work on a cudaStream_t, a hipStream_t, or a sycl::queue that
/// `stream` points to.
DeviceSpace instance_on(void* stream);

}  // namespace talweg::detail
