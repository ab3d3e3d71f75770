#pragma once

// The kernels that fill a tensor from a random stream. Each function waits for its kernel to
// finish.

#include "random/numbering.hpp"
#include "random/samplers.hpp"

namespace talweg::detail {

/// Fills `tensor` with shift + scale·z, where z is drawn from `law` (see RealSampler).
void draw_reals(const Executor& executor, const Tensor& tensor, const Numbering& numbering,
                const Stream& stream, Law law, double scale, double shift);

/// Fills `tensor` with uniform integers in [low, high).
void draw_integers(const Executor& executor, const Tensor& tensor, const Numbering& numbering,
                   const Stream& stream, std::int64_t low, std::int64_t high);

/// Draws classes with probabilities softmax(logits), row by row. Throws, before writing anything,
/// if a row of `logits` holds NaN, +Inf, or only −Inf.
void draw_classes(const Executor& executor, const Tensor& classes, const Numbering& numbering,
                  const Stream& stream, const Tensor& logits);

}  // namespace talweg::detail
