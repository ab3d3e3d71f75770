#pragma once

// Elements are divided into groups of `size` consecutive global indices. A sampler computes the
// random values of one group from the group's number.

#include <cmath>

#include "random/philox.hpp"

namespace talweg::detail {

/// Returns uniform value `k` of a block, in [0, 1). The low bits of one word (float) or two words
/// (double) form the mantissa.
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

/// Samples shift + scale·z, where z is uniform in [0, 1), standard normal, or standard normal
/// truncated to (−2, 2).
template <class T>
struct RealSampler {
  using Scalar = T;
  static constexpr int size = 16 / sizeof(T);

  Stream stream;
  Law law;
  T scale, shift;
  T largest;  ///< keeps a uniform value from rounding up to the excluded upper bound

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

  /// Turns a block into standard normal values by the Box-Muller transform.
  KOKKOS_FUNCTION static void normal(const Words& block, T (&values)[size]) {
    for (int k = 0; k < size; k += 2) {
      const T u = unit<T>(block, k);
      const T radius = std::sqrt(-2 * std::log(u < T(1e-7) ? T(1e-7) : u));
      const auto angle = static_cast<T>(2 * 3.141592653589793 * unit<T>(block, k + 1));
      values[k] = std::sin(angle) * radius;
      values[k + 1] = std::cos(angle) * radius;
    }
  }

  /// Samples the truncated normal by rejection. Each group has 64 blocks of the stream per value
  /// reserved for its attempts.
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

/// Samples low + (64 random bits mod range), for both 32- and 64-bit integers. The bias is below
/// range/2⁶⁴.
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
