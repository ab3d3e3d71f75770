#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace test {

/// What some work asked of Kokkos, as its Tools interface reports.
struct KokkosCalls {
  std::vector<std::string> kernels, allocations, fences, regions;
  std::map<std::string, std::int64_t> bytes;  ///< allocated, by label
};

KokkosCalls kokkos_calls(const std::function<void()>& work);

/// False where copies between memory spaces make Kokkos itself build strings.
bool copies_allocate_nothing();

/// How often some work called operator new, beyond what Kokkos does in any launch.
std::int64_t heap_allocations(const std::function<void()>& work);

}  // namespace test
