#pragma once

#include "methods/elementwise/rule.hpp"

namespace talweg::detail {

/// The two moving averages of the Adam family: m ← β₁m + (1−β₁)g,   v ← β₂v + (1−β₂)g²
template <class T>
class Moments {
 public:
  Moments() = default;
  Moments(double beta1, double beta2) : first_(beta1), second_(beta2) {}

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T g, T& m, T& v) const {
    m = first_(m, g);
    v = second_.of_square(v, g);
  }

 private:
  Average<T> first_, second_;
};

}  // namespace talweg::detail
