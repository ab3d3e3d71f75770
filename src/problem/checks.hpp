#pragma once

#include "core/errors.hpp"
#include "core/executor.hpp"
#include "core/footprints.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {

/// Throws unless kernels can update `values` from `gradient`, which may be absent.
inline void check_parameter(const Executor& executor, const Tensor& values, const Tensor& gradient,
                            const std::string& what) {
  executor.check_reachable(values, what);
  if (!is_real(values.type)) {
    fail(ErrorCode::invalid_argument, what, " is of ", values.type, ", not float32 or float64");
  }
  check_writable(values, what);
  if (!gradient) return;
  const std::string its_gradient = concat("the gradient of ", what);
  executor.check_reachable(gradient, its_gradient);
  check_alike(gradient, its_gradient, values, "the parameter");
  if (overlap(values, gradient)) {
    fail(ErrorCode::invalid_argument, what, " overlaps its gradient; give each its own memory");
  }
}

}  // namespace talweg::detail
