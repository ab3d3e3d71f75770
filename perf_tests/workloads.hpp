#pragma once

// The tensors that the benchmarks update. workloads.py has the same for PyTorch.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <talweg/talweg.hpp>

namespace perf {

using Space = Kokkos::DefaultExecutionSpace;
using Array = Kokkos::View<float*, Space>;

inline std::map<std::string, std::vector<std::int64_t>> workloads() {
  std::vector<std::int64_t> many;
  for (std::int64_t i = 0; i < 2000; ++i) many.push_back(16 + i * 997 % 2033);
  return {{"large", {std::int64_t{1} << 26}},
          {"many", many},
          {"network", {128, 64, 4096, 64, 4096, 64, 4096, 64, 64, 1}}};
}

/// Values of either sign and of size ½ to 1, so that no average turns subnormal.
inline Array filled(std::int64_t size) {
  Array array(Kokkos::view_alloc(Kokkos::WithoutInitializing, "perf::array"), size);
  Kokkos::parallel_for(
      "perf::fill", Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>>(0, size),
      KOKKOS_LAMBDA(std::int64_t i) {
        const auto scrambled = static_cast<std::uint32_t>(i) * 2654435761U;
        const float size_of_value = 0.5F + static_cast<float>(scrambled >> 22U) / 2048;
        array(i) = (scrambled & 0x1000U) != 0 ? size_of_value : -size_of_value;
      });
  return array;
}

}  // namespace perf
