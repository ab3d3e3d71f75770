#pragma once

#include <cstdint>

namespace talweg::detail {

/// A sum of doubles without rounding, as a fixed-point number that spans their whole range.
///
/// Digit i weighs 2^(32i − 1074). Each has 31 spare bits, so sums are added digit by digit with no
/// carries, by atomics or by MPI. kernels/exact_sum.hpp adds doubles.
struct ExactSum {
  static constexpr int places = 68;
  static constexpr int nans = places;  ///< this and the next two digits are counts
  static constexpr int infinities = places + 1;
  static constexpr int negative_infinities = places + 2;
  static constexpr int size = places + 3;

  std::int64_t digits[size] = {};

  ExactSum& operator+=(const ExactSum& other);

  /// Frees the spare bits again. Only the top digit is then negative, or 2³² and more.
  void carry();

  /// The nearest double.
  double rounded() const;
};

}  // namespace talweg::detail
