#include "support/spy.hpp"

#include <Kokkos_Core.hpp>

#include <atomic>
#include <cstdlib>
#include <new>

#include "core/mock_device.hpp"

namespace {

std::atomic<std::int64_t> new_calls{0};
test::KokkosCalls seen;

void on_kernel(const char* label, std::uint32_t, std::uint64_t*) {
  seen.kernels.emplace_back(label);
}
void on_fence(const char* label, std::uint32_t, std::uint64_t*) {
  // From Kokkos 4 on, listening to kernels makes Kokkos itself fence around each.
  if (std::string_view(label).rfind("Kokkos::Tools::", 0) != 0) seen.fences.emplace_back(label);
}
void on_region(const char* label) { seen.regions.emplace_back(label); }

void on_allocation(Kokkos_Profiling_SpaceHandle, const char* label, const void*,
                   std::uint64_t bytes) {
  seen.allocations.emplace_back(label);
  seen.bytes[label] += static_cast<std::int64_t>(bytes);
}

void listen(bool on) {
  namespace tools = Kokkos::Tools::Experimental;
  tools::set_begin_parallel_for_callback(on ? on_kernel : nullptr);
  tools::set_begin_parallel_reduce_callback(on ? on_kernel : nullptr);
  tools::set_begin_fence_callback(on ? on_fence : nullptr);
  tools::set_push_region_callback(on ? on_region : nullptr);
  tools::set_allocate_data_callback(on ? on_allocation : nullptr);
}

}  // namespace

#ifndef __CUDA_ARCH__  // device code has its own
void* operator new(std::size_t bytes, const std::nothrow_t&) noexcept {
  ++new_calls;
  return std::malloc(bytes > 0 ? bytes : 1);
}

void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }
#endif

namespace test {

KokkosCalls kokkos_calls(const std::function<void()>& work) {
  talweg::detail::mock_device::drain();
  seen = {};
  listen(true);
  work();
  talweg::detail::mock_device::drain();
  listen(false);
  return seen;
}

bool copies_allocate_nothing() {
  return std::is_same_v<Kokkos::DefaultExecutionSpace, Kokkos::DefaultHostExecutionSpace> &&
         std::getenv("TALWEG_TEST_DEVICE") == nullptr;
}

// From Kokkos 4 on, a launch or its policy makes a default execution-space instance on the heap.
std::int64_t heap_allocations(const std::function<void()>& work) {
  using Host = Kokkos::DefaultHostExecutionSpace;
  static std::int64_t launches = 0;
  const Host space;
  const std::string label = "calibration";
  const auto count = [](const auto& what) {
    launches = 0;
    const std::int64_t before = new_calls;
    what();
    return new_calls - before;
  };
  Kokkos::Tools::Experimental::set_begin_parallel_for_callback(
      [](const char*, std::uint32_t, std::uint64_t*) { ++launches; });
  const std::int64_t per_launch = count(
      [&] { Kokkos::parallel_for(label, Kokkos::RangePolicy<Host>(space, 0, 1), [](int) {}); });
  const std::int64_t all = count(work);
  listen(false);
  return all - per_launch * launches;
}

}  // namespace test
