#pragma once

#include <cstdint>

namespace talweg::detail {

/// A sum of doubles without rounding, held as a fixed-point number that spans the whole range of
/// double.
///
/// Digit i has the weight 2^(32i − 1074). Each digit has 31 spare bits, so two sums can be added
/// digit by digit with no carries, by atomics or by MPI. The functions that add doubles to a sum
/// are in kernels/exact_sum.hpp.
struct ExactSum {
  static constexpr int places = 68;
  static constexpr int nans = places;  ///< the last three entries count non-finite terms
  static constexpr int infinities = places + 1;
  static constexpr int negative_infinities = places + 2;
  static constexpr int size = places + 3;

  std::int64_t digits[size] = {};

  ExactSum& operator+=(const ExactSum& other);

  /// Propagates the carries, which frees the spare bits. Afterwards every digit except the top one
  /// is in [0, 2³²).
  void carry();

  /// The sum, rounded to the nearest double.
  double rounded() const;
};

}  // namespace talweg::detail
