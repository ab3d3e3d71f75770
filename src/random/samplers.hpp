#pragma once

// A sampler turns a group's number into its `size` values.

#include <cmath>

#include "random/philox.hpp"

namespace talweg::detail {

/// Value k of a block, in [0, 1): its low bits as a mantissa.
template <class T>
KOKKOS_INLINE_FUNCTION T unit(const Words& block, int k) {
  if constexpr (sizeof(T) == 4) {
    return static_cast<float>(block.word[k] & 0x7fffffU) * 0x1p-23F;
  } else {
    return static_cast<double>(std::uint64_t{block.word[2 * k] & 0xfffffU} << 32U |
                               block.word[2 * k + 1]) *
           0x1p-52;
  }
}

enum class Law { uniform, normal, truncated_normal };

/// shift + scale·z, where z is uniform in [0, 1), standard normal, or that within (−2, 2).
template <class T>
struct RealSampler {
  using Scalar = T;
  static constexpr int size = 16 / sizeof(T);

  Stream stream;
  Law law;
  T scale, shift;
  T largest;  ///< keeps a uniform value from rounding up to its open end

  KOKKOS_FUNCTION void operator()(std::uint64_t group, T (&values)[size]) const {
    if (law == Law::truncated_normal) {
      truncated(group, values);
    } else if (law == Law::normal) {
      normal(stream.at(group), values);
    } else {
      const Words block = stream.at(group);
      for (int k = 0; k < size; ++k) values[k] = unit<T>(block, k);
    }
    for (T& value : values) {
      value = scale * value + shift;
      if (value > largest) value = largest;
    }
  }

  /// Box-Muller.
  KOKKOS_FUNCTION static void normal(const Words& block, T (&values)[size]) {
    for (int k = 0; k < size; k += 2) {
      const T u = unit<T>(block, k);
      const T radius = std::sqrt(-2 * std::log(u < T(1e-7) ? T(1e-7) : u));
      const auto angle = static_cast<T>(2 * 3.141592653589793 * unit<T>(block, k + 1));
      values[k] = std::sin(angle) * radius;
      values[k + 1] = std::cos(angle) * radius;
    }
  }

  /// Each group has 64 blocks per value to reject from.
  KOKKOS_FUNCTION void truncated(std::uint64_t group, T (&values)[size]) const {
    int kept = 0;
    for (std::uint64_t attempt = 0; kept < size; ++attempt) {
      T candidates[size];
      normal(stream.at(group, size == 4 ? 8 : 7, attempt), candidates);
      for (const T z : candidates) {
        if (kept < size && z > -2 && z < 2) values[kept++] = z;
      }
    }
  }
};

/// low + (64 bits mod range), for either width of integer. The bias is below range/2⁶⁴.
template <class T>
struct IntegerSampler {
  using Scalar = T;
  static constexpr int size = 2;

  Stream stream;
  std::int64_t low;
  std::uint64_t range;

  KOKKOS_FUNCTION void operator()(std::uint64_t group, T (&values)[size]) const {
    const Words block = stream.at(group);
    for (int k = 0; k < size; ++k) {
      const std::uint64_t bits = block.word[2 * k] | std::uint64_t{block.word[2 * k + 1]} << 32U;
      values[k] = static_cast<T>(low + static_cast<std::int64_t>(bits % range));
    }
  }
};

}  // namespace talweg::detail
