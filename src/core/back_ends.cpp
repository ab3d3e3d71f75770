#include "core/back_ends.hpp"

#ifdef KOKKOS_ENABLE_CUDA
#include <cuda.h>
#endif

#include "core/errors.hpp"

namespace talweg::detail {

#if defined(KOKKOS_ENABLE_CUDA)

int team_size_on(const DeviceSpace&) { return largest_team; }
std::size_t device_of(const DeviceSpace& space) { return space.cuda_device(); }
int device_number() { return DeviceSpace().cuda_device(); }
DeviceSpace instance_on(void* stream) { return DeviceSpace(static_cast<cudaStream_t>(stream)); }

// cudaGetDevice would answer 0 for a thread that has made no choice. The driver knows better.
std::optional<int> callers_device() {
  CUdevice device = 0;
  return cuCtxGetDevice(&device) == CUDA_SUCCESS ? std::optional<int>(device) : std::nullopt;
}

#elif defined(KOKKOS_ENABLE_HIP)

int team_size_on(const DeviceSpace&) { return largest_team; }
std::size_t device_of(const DeviceSpace& space) { return space.hip_device(); }
int device_number() { return DeviceSpace().hip_device(); }
DeviceSpace instance_on(void* stream) { return DeviceSpace(static_cast<hipStream_t>(stream)); }

// HIP cannot tell a thread that has chosen device 0 from one that has made no choice.
std::optional<int> callers_device() {
  int device = 0;
  return hipGetDevice(&device) == hipSuccess && device > 0 ? std::optional(device) : std::nullopt;
}

#elif defined(KOKKOS_ENABLE_SYCL)

// A CPU runs a team's threads one after the other, which makes barriers slow in a large team.
int team_size_on(const DeviceSpace& space) {
  return space.sycl_queue().get_device().is_cpu() ? 32 : largest_team;
}

std::size_t device_of(const DeviceSpace& space) {
  const sycl::queue& queue = space.sycl_queue();
  return 31 * std::hash<sycl::context>()(queue.get_context()) +
         std::hash<sycl::device>()(queue.get_device());
}

int device_number() {
  const std::vector<sycl::device> all = sycl::device::get_devices();
  const sycl::device own = DeviceSpace().sycl_queue().get_device();
  return static_cast<int>(std::find(all.begin(), all.end(), own) - all.begin());
}

DeviceSpace instance_on(void* stream) {
  const sycl::queue& queue = *static_cast<const sycl::queue*>(stream);
  if (!queue.is_in_order()) {
    fail(ErrorCode::invalid_argument,
         "the queue is not in order; create it with sycl::property::queue::in_order");
  }
  return DeviceSpace(queue);
}

std::optional<int> callers_device() { return std::nullopt; }

#else

int team_size_on(const DeviceSpace&) { return 1; }
std::size_t device_of(const DeviceSpace&) { return 0; }
int device_number() { return 0; }
std::optional<int> callers_device() { return std::nullopt; }

DeviceSpace instance_on(void*) {
  fail(ErrorCode::unavailable, "streams need a Kokkos with CUDA, HIP or SYCL");
}

#endif

}  // namespace talweg::detail
