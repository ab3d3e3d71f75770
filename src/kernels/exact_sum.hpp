#pragma once

#include <cstdint>
#include <cstring>

#include "core/launch.hpp"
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
    // GPUs add unsigned numbers with one instruction, where older Kokkos loops for signed ones.
    using Unsigned = unsigned long long;
    if (amount != 0)
      Kokkos::atomic_add(reinterpret_cast<Unsigned*>(digits + place),
                         static_cast<Unsigned>(amount));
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

  /// The number of spacings in the sum of `count` rounded numbers. `bits` is the integer sum of
  /// their bit patterns, each taken after `offset()` was added.
  KOKKOS_FUNCTION std::int64_t units(std::uint64_t bits, int count) const {
    return static_cast<std::int64_t>(bits - count * offset_bits);
  }
};

/// The one thread that adds a batch of terms on the host.
struct Alone {
  template <class Digits>
  KOKKOS_FUNCTION void add(const Digits& sum, std::int64_t units, int position) const {
    add_units(sum, units, position);
  }
};

/// The threads that add a batch of terms on a GPU. They add up their units first, so that the whole
/// team needs only a few atomics.
struct Together {
  const Team& team;

  template <class Digits>
  KOKKOS_FUNCTION void add(const Digits& sum, std::int64_t units, int position) const {
    const std::int64_t all = over_team<Kokkos::Sum<std::int64_t>>(team, units);
    if (team.team_rank() == 0) add_units(sum, all, position);
  }
};

/// Adds term(i) for i < count ≤ 4,096 without rounding, in a loop that vectorises. `bound` must be
/// at least the magnitude of every term, and NaN if any term is NaN.
///
/// Rounding a term to a grid splits it without error into a leading part and a remainder (Rump,
/// Ogita and Oishi 2008, "Accurate floating-point summation"). A coarse and a fine grid together
/// hold 100 bits below the largest term. Only a term with bits below those needs its last remainder
/// added separately.
template <class Digits, class Term, class Threads = Alone>
KOKKOS_INLINE_FUNCTION void add_exactly(const Digits& sum, const Term& term, int count,
                                        double bound, const Threads& threads = {}) {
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
  threads.add(sum, coarse.units(coarse_bits, count), coarse.position);
  threads.add(sum, fine.units(fine_bits, count), fine.position);
  for (int i = 0; inexact_bits << 1U != 0 && i < count; ++i) {
    const double rest = term(i) - ((first + term(i)) - first);
    const double lost = rest - ((second + rest) - second);
    if (lost != 0) add_exactly(sum, lost);
  }
}

/// Adds term(i) for i < count ≤ 4,096 without rounding. All threads of the team must call it.
template <class Term>
KOKKOS_INLINE_FUNCTION void add_exactly(const Team& team, const SharedDigits& sum, const Term& term,
                                        int count) {
  const int rank = team.team_rank();
  const int threads = team.team_size();
  const auto own_term = [&](int i) { return term(rank + i * threads); };
  const int own_count = (count - rank + threads - 1) / threads;
  std::int64_t largest = 0;  // as a bit pattern, which puts NaN on top
  for (int i = 0; i < own_count; ++i)
    largest = at_least(reinterpret_bits<std::int64_t>(own_term(i)) & INT64_MAX, largest);
  largest = over_team<Kokkos::Max<std::int64_t>>(team, largest);
  add_exactly(sum, own_term, own_count, reinterpret_bits<double>(largest), Together{team});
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
