#pragma once

#include <cstdint>
#include <cstring>

#include "core/kokkos_versions.hpp"
#include "kernels/arithmetic.hpp"
#include "kernels/exact_digits.hpp"

namespace talweg::detail {

template <class To, class From>
KOKKOS_FORCEINLINE_FUNCTION To reinterpret_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

/// Adds atomically to the digits of an ExactSum that threads share. Integer addition is
/// associative, so the result does not depend on the order of the threads.
struct SharedDigits {
  std::int64_t* digits;

  KOKKOS_FORCEINLINE_FUNCTION void add(int place, std::int64_t amount) const {
    if (amount != 0) Kokkos::atomic_add(digits + place, amount);
  }
};

/// Adds to the digits of an ExactSum that only one thread uses.
struct PrivateDigits {
  std::int64_t* digits;

  KOKKOS_FORCEINLINE_FUNCTION void add(int place, std::int64_t amount) const {
    digits[place] += amount;
  }
};

/// Adds units·2^(position − 1074), which spans at most three digits.
template <class Digits>
KOKKOS_INLINE_FUNCTION void add_units(const Digits& sum, std::int64_t units, int position) {
  const std::int64_t sign = units < 0 ? -1 : 1;
  const auto size = static_cast<std::uint64_t>(sign * units);
  const auto shift = static_cast<unsigned>(position % 32);
  const std::uint64_t upper = size >> (32 - shift);
  sum.add(position / 32, sign * static_cast<std::int64_t>(size << shift & 0xffffffffU));
  sum.add(position / 32 + 1, sign * static_cast<std::int64_t>(upper & 0xffffffffU));
  sum.add(position / 32 + 2, sign * static_cast<std::int64_t>(upper >> 32U));
}

/// Adds one double without rounding. A NaN or an infinity is only counted.
template <class Digits>
KOKKOS_INLINE_FUNCTION void add_exactly(const Digits& sum, double value) {
  constexpr std::int64_t leading_one = std::int64_t{1} << 52;
  const auto bits = reinterpret_bits<std::int64_t>(value);
  const std::int64_t fraction = bits & (leading_one - 1);
  const auto exponent = static_cast<int>(bits >> 52 & 0x7ff);
  if (exponent == 0x7ff) {
    const int infinite = bits < 0 ? ExactSum::negative_infinities : ExactSum::infinities;
    return sum.add(fraction != 0 ? ExactSum::nans : infinite, 1);
  }
  const std::int64_t mantissa = exponent > 0 ? fraction + leading_one : fraction;
  add_units(sum, bits < 0 ? -mantissa : mantissa, exponent > 0 ? exponent - 1 : 0);
}

/// A fixed-point grid: the multiples of one power of two, the spacing. Adding `offset()` to a small
/// enough number rounds that number to the grid. The low bits of the result then hold the number of
/// spacings, which can be summed as an integer.
struct Grid {
  int position;  ///< the spacing is 2^(position − 1074), and numbers are below 2⁵⁰ spacings
  std::uint64_t offset_bits;

  KOKKOS_FUNCTION explicit Grid(int wanted)
      : position(wanted > 0 ? wanted : 0),
        offset_bits(static_cast<std::uint64_t>(2 * position + 3) << 51U) {}

  KOKKOS_FUNCTION double offset() const { return reinterpret_bits<double>(offset_bits); }

  /// Adds `count` rounded numbers to `sum`. `bits` is the integer sum of their bit patterns, each
  /// taken after `offset()` was added.
  template <class Digits>
  KOKKOS_FUNCTION void add_to(const Digits& sum, std::uint64_t bits, int count) const {
    add_units(sum, static_cast<std::int64_t>(bits - count * offset_bits), position);
  }
};

/// Adds term(i) for i < count ≤ 4,096 without rounding, in a loop that vectorises. `bound` must be
/// at least the magnitude of every term, and NaN if any term is NaN.
///
/// Rounding a term to a grid splits it without error into a leading part and a remainder (Rump,
/// Ogita and Oishi 2008, "Accurate floating-point summation"). A coarse and a fine grid together
/// hold 100 bits below the largest term. Only a term with bits below those needs its last remainder
/// added separately.
template <class Digits, class Term>
KOKKOS_INLINE_FUNCTION void add_exactly(const Digits& sum, const Term& term, int count,
                                        double bound) {
  const auto exponent = static_cast<int>(reinterpret_bits<std::int64_t>(bound) >> 52 & 0x7ff);
  if (exponent > 0x7f0) {  // near overflow, or not finite
    for (int i = 0; i < count; ++i) add_exactly(sum, term(i));
    return;
  }
  // Every term is below 2^(exponent + 52 − 1074).
  const Grid coarse(exponent + 2);
  const Grid fine(exponent - 48);
  const double first = coarse.offset();
  const double second = fine.offset();
  std::uint64_t coarse_bits = 0;
  std::uint64_t fine_bits = 0;
  std::uint64_t inexact_bits = 0;
  for (int i = 0; i < count; ++i) {
    const double on_coarse = first + term(i);
    const double rest = term(i) - (on_coarse - first);
    const double on_fine = second + rest;
    coarse_bits += reinterpret_bits<std::uint64_t>(on_coarse);
    fine_bits += reinterpret_bits<std::uint64_t>(on_fine);
    inexact_bits |=
        reinterpret_bits<std::uint64_t>(on_fine - second) ^ reinterpret_bits<std::uint64_t>(rest);
  }
  coarse.add_to(sum, coarse_bits, count);
  fine.add_to(sum, fine_bits, count);
  for (int i = 0; inexact_bits << 1U != 0 && i < count; ++i) {
    const double rest = term(i) - ((first + term(i)) - first);
    const double lost = rest - ((second + rest) - second);
    if (lost != 0) add_exactly(sum, lost);
  }
}

/// Adds the squares of roots[0], …, roots[count − 1], with no rounding in the sum.
template <class Digits, class T>
KOKKOS_INLINE_FUNCTION void add_squares_exactly(const Digits& sum, const T* roots, int count) {
  // Magnitudes are compared by their bit patterns, which have the same order and put NaN on top.
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  Bits largest = 0;
  for (int i = 0; i < count; ++i)
    largest = at_least(reinterpret_bits<Bits>(T(fabs(roots[i]))), largest);
  add_exactly(
      sum, [roots](int i) { return square(roots[i]); }, count,
      square(reinterpret_bits<T>(largest)));
}

}  // namespace talweg::detail
