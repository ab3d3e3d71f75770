#pragma once

#include <functional>

#include "methods/method.hpp"

namespace talweg::detail {

/// For each overlap of a piece with one of `patches(owner)`, the segment {values, patch, gradient,
/// state...}, as `arrange` then orders and trims it.
Sweep sweep_with_patches(const Executor& executor, const Batch& batch,
                         const std::function<const std::vector<Patch>&(std::int64_t)>& patches,
                         const std::function<void(std::vector<Tensor>&)>& arrange);

/// Writes the filtered gradients, with their L2 decay, to the inputs of an exchange.
using GradientPacker = std::function<void(const StepContext&)>;

GradientPacker make_gradient_packer(const Executor& executor, const Batch& batch,
                                    const BlockExchange& exchange);

}  // namespace talweg::detail
