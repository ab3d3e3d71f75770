#pragma once

// Scalar helpers for kernels. They are branch-free, and they propagate a NaN in the first argument.

#include <Kokkos_Macros.hpp>

#include <cfloat>

namespace talweg::detail {

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T at_least(T value, T lower) {
  return value < lower ? lower : value;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T at_most(T value, T upper) {
  return value > upper ? upper : value;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T clamp(T value, T lower, T upper) {
  return at_most(at_least(value, lower), upper);
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T sign(T value) {
  const T not_negative = value < 0 ? T(-1) : value;
  return value > 0 ? T(1) : not_negative;
}

/// Squares in double precision, where the square of any float is exact.
KOKKOS_FORCEINLINE_FUNCTION double square(double value) { return value * value; }

/// While a gradient stays 0, its averages decay into subnormal numbers and stick there, which slows
/// some processors tenfold. This sets them to 0 instead, alike on every back end and without
/// changing the floating-point mode. Wherever the gradient is not 0, it changes nothing.
template <class T>
class Fading {
 public:
  Fading() = default;

  /// For averages of squares, whose roots are added to `eps`. Beside a tiny one, they still count.
  explicit Fading(double eps) : least_(1e-14 * eps * eps >= smallest ? smallest : 0) {}

  KOKKOS_FORCEINLINE_FUNCTION T operator()(T average, T gradient) const {
    const T least = gradient == 0 ? least_ : T(0);
    const T size = average < 0 ? -average : average;
    return size < least ? T(0) : average;
  }

 private:
  static constexpr T smallest = static_cast<T>(sizeof(T) == sizeof(float) ? FLT_MIN : DBL_MIN);
  T least_ = smallest;
};

/// A pass that does nothing but fade runs once in so many steps.
inline constexpr int fading_period = 64;

/// An exponential moving average: a ← decay·a + (1 − decay)·sample.
template <class T>
class Average {
 public:
  Average() = default;
  explicit Average(double decay) : keep_(static_cast<T>(decay)), take_(static_cast<T>(1 - decay)) {}

  KOKKOS_FORCEINLINE_FUNCTION T operator()(T average, T sample) const {
    return keep_ * average + take_ * sample;
  }

  /// Updates the average with value² as the sample.
  KOKKOS_FORCEINLINE_FUNCTION T of_square(T average, T value) const {
    return keep_ * average + take_ * value * value;
  }

 private:
  T keep_{}, take_{};
};

}  // namespace talweg::detail
