#pragma once

// Everything that the file of an element-wise method needs.
//
// A rule is a class template over the scalar type, with
//   - `Options`, the OptionStruct that declares the method's options;
//   - `state_names`, a constexpr array;
//   - a default constructor, and one from (Options, Step) that works out the coefficients;
//   - `operator()(x, g, state...)`, which updates one element without branching;
//   - optionally `scalar_name` and `next_scalar`, to carry one number per parameter (NAdam);
//   - optionally `direction(x, g, state...)`, which returns u, and `trust(‖x‖, ‖u‖)` (LARS).
// `elementwise<Rule>` fuses the rule with gradient filters and bounds into one pass over memory.

#include <array>
#include <cmath>

#include "core/errors.hpp"
#include "methods/coefficients.hpp"
#include "methods/elementwise/updater.hpp"
#include "methods/shared_options.hpp"

namespace talweg::detail {

/// Weight decay, as a term of the gradient (L2) or as a shrinking of x (decoupled).
template <class T>
class WeightDecay {
 public:
  WeightDecay() = default;

  WeightDecay(double weight_decay, const Step& step, bool decoupled = false)
      : l2_(static_cast<T>(Decay(weight_decay, decoupled).l2)),
        shrink_(static_cast<T>(1 - step.lr * Decay(weight_decay, decoupled).shrinking)) {}

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T& g) const {
    g += l2_ * x;
    x *= shrink_;
  }

 private:
  T l2_{}, shrink_{};
};

inline double bias_correction(double beta, const Step& step) {
  return gathered_weight(beta, step.t);
}

/// coefficient·‖x‖/(‖u‖ + ε), or 1 where either norm is zero.
inline double trust_ratio(double x_norm, double u_norm, double coefficient = 1, double eps = 0) {
  return x_norm == 0 || u_norm == 0 ? 1 : coefficient * x_norm / (u_norm + eps);
}

/// step_size·ratio, kept finite: a vanishing gradient can take a trust ratio beyond any float.
template <class T>
T scaled(T step_size, double ratio) {
  return static_cast<T>(std::min<double>(step_size * ratio, std::numeric_limits<T>::max()));
}

}  // namespace talweg::detail
