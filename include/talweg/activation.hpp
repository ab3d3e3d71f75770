#pragma once

// A network's activations and their derivatives. They use plain arithmetic without branches, so a
// loop over them vectorises, and they are right to a few roundings of 1.

#include <Kokkos_Macros.hpp>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace talweg {

/// The function that follows each layer of a Network but the last.
enum class Activation : int {
  tanh = 0,  ///< the hyperbolic tangent
  relu = 1,  ///< max(z, 0)
  gelu = 2,  ///< z·Φ(z), with the exact normal distribution Φ
  silu = 3,  ///< z/(1 + exp(−z))
  sine = 4,  ///< sin z
};

/// @cond
namespace detail {

/// A function's value and its first three derivatives. A compiler drops those that are not used.
template <class T>
struct Jet {
  T value, first, second, third;
};

template <class T>
inline constexpr bool is_single = std::is_same_v<T, float>;

/// A NaN stays a NaN.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T limited(T x, T most) {
  const T above = x < -most ? -most : x;
  return above > most ? most : above;
}

/// c₀ + c₁x + c₂x² + …
template <class T, class... Higher>
KOKKOS_FORCEINLINE_FUNCTION T polynomial([[maybe_unused]] T x, double c0, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return static_cast<T>(c0);
  } else {
    return static_cast<T>(c0) + x * polynomial(x, higher...);
  }
}

/// The sum of x^k/(First + k·Step)! for k < Terms, which is a part of Taylor's series of exp.
template <int Terms, int First, int Step, class T>
KOKKOS_FORCEINLINE_FUNCTION T factorial_series([[maybe_unused]] T x) {
  double factorial = 1;
  for (int k = 2; k <= First; ++k) factorial *= k;
  if constexpr (Terms == 1) {
    return static_cast<T>(1 / factorial);
  } else {
    return static_cast<T>(1 / factorial) + x * factorial_series<Terms - 1, First + Step, Step>(x);
  }
}

/// exp(−x) for x ≥ 0. It is 0 well before products with it would be subnormal, and slow.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T decay(T x) {
  using Bits = std::conditional_t<is_single<T>, std::int32_t, std::int64_t>;
  const T most = is_single<T> ? 40 : 200;
  const int halvings = static_cast<int>((x < most ? x : most) * T(1.4426950408889634) + T(0.5));
  const auto k = static_cast<T>(halvings);
  const T rest = (k * T(0.693359375) - x) - k * T(2.1219444005469058e-4);  // k·ln 2 − x
  const Bits bits = static_cast<Bits>((is_single<T> ? 127 : 1023) - halvings)
                    << (is_single<T> ? 23 : 52);
  T power = 0;
  std::memcpy(&power, &bits, sizeof power);
  return x > most ? T(0) : power * factorial_series<(is_single<T> ? 8 : 13), 0, 1>(rest);
}

/// Lambert's continued fraction gives p/q = tanh u for a small u, and tanh 2u = 2pq/(p² + q²).
template <class T>
KOKKOS_FORCEINLINE_FUNCTION Jet<T> tanh_jet(T z) {
  constexpr int doublings = is_single<T> ? 1 : 3;
  const T u = limited(z, T(is_single<T> ? 10 : 20)) * T(1.0 / (1 << doublings));
  T p = u * polynomial(u * u, 1, 5.0 / 39, 2.0 / 715, 1.0 / 135135);
  T q = polynomial(u * u, 1, 6.0 / 13, 10.0 / 429, 4.0 / 19305);
  for (int k = 0; k < doublings; ++k) {
    const T product = p * q;
    q = p * p + q * q;
    p = 2 * product;
  }
  const T a = p / q;
  const T first = 1 - a * a;
  return {a, first, -2 * a * first, first * (4 - 6 * first)};
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION Jet<T> silu_jet(T z) {
  const T small = decay(z < 0 ? -z : z);
  const T large = 1 / (1 + small);
  const T s = z < 0 ? small * large : large;
  const T s1 = small * large * large;
  const T s2 = s1 * (1 - 2 * s);
  return {z * s, s + z * s1, 2 * s1 + z * s2, 3 * s2 + z * s1 * (1 - 6 * s1)};
}

/// Φ(−x) = exp(−x²/2)·t·R(2t − 1) with t = 4/(4 + x). R interpolates at Chebyshev's points, for x
/// up to 7 in float and 10 in double.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION Jet<T> gelu_jet(T z) {
  const T x = limited(z, T(30));
  const T t = 4 / (4 + (x < 0 ? -x : x));
  const T u = 2 * t - 1;
  T ratio = 0;
  if constexpr (is_single<T>) {
    ratio = polynomial(u, 0.1888212781, 0.151974608, 0.09678465186, 0.04661288259, 0.01512143156,
                       0.002021348181, -0.001260081104, -7.614968024e-5);
  } else {
    ratio = polynomial(u, 0.188821282603937857, 0.151974160492972144, 0.0967843501855617203,
                       0.0466304644900122693, 0.0150991437220357171, 0.00188504723905379721,
                       -8.69923069703128724e-4, -4.07704601356323084e-4, 3.33357653413973479e-5,
                       5.77740659824448569e-5, -4.75146571342057157e-7, -8.79089663081818153e-6,
                       1.7683056630440175e-7, 1.50071865097661923e-6, -1.79116897100366975e-7,
                       -2.72357375834090193e-7, 1.27952094764741553e-7, -1.88776748649109988e-8);
  }
  const T bell = decay(x * x / 2);
  const T tail = bell * t * ratio;
  const T below = x < 0 ? tail : 1 - tail;
  const T density = bell * T(0.3989422804014327);
  return {z * below, below + x * density, density * (2 - x * x), density * x * (x * x - 4)};
}

/// Taylor's series give the sine and the cosine of half the angle, once whole turns are taken off.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION Jet<T> sine_jet(T z) {
  const T turns = std::floor(z * T(0.15915494309189535) + T(0.5));
  const T half = limited(((z - turns * T(6.28125)) - turns * T(1.9353071795864769e-3)) / 2, T(2));
  const T s = half * factorial_series<(is_single<T> ? 6 : 11), 1, 2>(-half * half);
  const T c = factorial_series<(is_single<T> ? 7 : 11), 0, 2>(-half * half);
  const T sine = 2 * s * c;
  const T cosine = (c - s) * (c + s);
  return {sine, cosine, -sine, -cosine};
}

template <Activation Kind, class T>
KOKKOS_FORCEINLINE_FUNCTION Jet<T> activation_jet(T z) {
  if constexpr (Kind == Activation::tanh) {
    return tanh_jet(z);
  } else if constexpr (Kind == Activation::relu) {
    return {z < 0 ? T(0) : z, z > 0 ? T(1) : T(0), 0, 0};
  } else if constexpr (Kind == Activation::gelu) {
    return gelu_jet(z);
  } else if constexpr (Kind == Activation::silu) {
    return silu_jet(z);
  } else {
    return sine_jet(z);
  }
}

template <Activation Kind>
struct ActivationTag {
  static constexpr Activation kind = Kind;
};

/// Calls `work(tag)`, where the tag's type holds the activation as a constant.
template <class Work>
KOKKOS_FORCEINLINE_FUNCTION void with_activation(Activation kind, const Work& work) {
  switch (kind) {
    case Activation::tanh: work(ActivationTag<Activation::tanh>()); break;
    case Activation::relu: work(ActivationTag<Activation::relu>()); break;
    case Activation::gelu: work(ActivationTag<Activation::gelu>()); break;
    case Activation::silu: work(ActivationTag<Activation::silu>()); break;
    case Activation::sine: work(ActivationTag<Activation::sine>()); break;
  }
}

}  // namespace detail
/// @endcond

}  // namespace talweg
