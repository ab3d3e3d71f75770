#pragma once

#include <functional>

#include "methods/method.hpp"

namespace talweg::detail {

/// Builds a sweep with one segment for each overlap of a piece with one of `patches(owner)`. The
/// segment's operands are {values, patch, gradient, state...}, which `arrange` may reorder or drop.
Sweep sweep_with_patches(const Executor& executor, const Batch& batch,
                         const std::function<const std::vector<Patch>&(std::int64_t)>& patches,
                         const std::function<void(std::vector<Tensor>&)>& arrange);

/// Writes the filtered gradients, plus their L2 weight decay, to the inputs of a BlockExchange.
class GradientPacker {
 public:
  virtual ~GradientPacker() = default;
  virtual void run(const StepContext& context) = 0;
  virtual void follow_gradients() = 0;
};

std::unique_ptr<GradientPacker> make_gradient_packer(const Executor& executor, const Batch& batch,
                                                     const BlockExchange& exchange);

}  // namespace talweg::detail
