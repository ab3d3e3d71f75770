#pragma once

#include <cstdint>

#include "dense/routines.hpp"
#include "kernels/exact_sum.hpp"

namespace talweg::detail {

/// The bits of `value` after rounding it to the nearest number in `precision`, with ties to even.
/// Both formats have the exponents of a float, so the result is a float whose last bits are 0.
KOKKOS_FORCEINLINE_FUNCTION std::uint32_t rounded_bits(float value, ProductPrecision precision) {
  const std::uint32_t dropped = precision == ProductPrecision::tf32 ? 13 : 16;
  const auto bits = reinterpret_bits<std::uint32_t>(value);
  const std::uint32_t nearly_half = (1U << (dropped - 1)) - 1;
  const std::uint32_t rounded = (bits + nearly_half + (bits >> dropped & 1U)) >> dropped << dropped;
  constexpr std::uint32_t infinity_bits = 0x7f800000;
  constexpr std::uint32_t nan_bits = 0x7fc00000;
  return (bits & 0x7fffffffU) > infinity_bits ? nan_bits : rounded;
}

}  // namespace talweg::detail
