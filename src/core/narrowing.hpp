#pragma once

// Doubles from a file, for an array of floats.

#include <cmath>
#include <limits>

#include "core/errors.hpp"

namespace talweg::detail {

/// The nearest float, which is infinite beyond the range of floats.
inline float rounded_to_float(double value) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (std::abs(value) > std::numeric_limits<float>::max()) return value < 0 ? -infinity : infinity;
  return static_cast<float>(value);
}

/// Rounds to T, and throws if a finite number would become infinite.
template <class T>
T narrowed(double value) {
  if (std::abs(value) > std::numeric_limits<T>::max() && std::isfinite(value))
    fail(ErrorCode::invalid_argument, "it holds ", value, ", which is too large for float32");
  return static_cast<T>(value);
}

}  // namespace talweg::detail
