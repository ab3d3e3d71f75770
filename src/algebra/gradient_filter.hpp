#pragma once

#include <cmath>
#include <limits>

#include "algebra/batch.hpp"
#include "kernels/arithmetic.hpp"
#include "kernels/operations.hpp"

namespace talweg::detail {

/// Turns a stored gradient into the one that a method sees: scaled, clipped by value, clipped by
/// norm and, to maximize, negated. It is fused into every kernel that reads a gradient.
template <class T>
class GradientFilter {
 public:
  GradientFilter() = default;

  GradientFilter(const ParameterStep& parameter, double clip_factor) {
    const double direction = parameter.options.maximize ? -1 : 1;
    const double scale = direction * parameter.gradient_scale * clip_factor;
    // Clipping a huge gradient can take a factor too small for T, so the factor is split in two.
    if (std::abs(scale) < std::numeric_limits<T>::min()) shrink_ = T(0x1p-100);
    scale_ = static_cast<T>(scale / shrink_);
    const double clip_value = parameter.options.clip_value;
    if (clip_value > 0) limit_ = static_cast<T>(clip_value * clip_factor);
  }

  KOKKOS_FORCEINLINE_FUNCTION T scaled(T stored) const {
    const T read = scale_ == 0 ? T(0) : stored;
    return scale_ * (shrink_ * read);
  }

  KOKKOS_FORCEINLINE_FUNCTION T operator()(T stored) const {
    return clamp(scaled(stored), -limit_, limit_);
  }

 private:
  T scale_ = 1, shrink_ = 1;
  T limit_ = std::numeric_limits<T>::infinity();
};

}  // namespace talweg::detail
