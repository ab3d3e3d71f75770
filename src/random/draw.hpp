#pragma once

// The kernels that fill a tensor from a stream. Each waits.

#include "random/numbering.hpp"
#include "random/samplers.hpp"

namespace talweg::detail {

/// `scale` and `shift` are as in RealSampler.
void draw_reals(const Executor& executor, const Tensor& tensor, const Numbering& numbering,
                const Stream& stream, Law law, double scale, double shift);

/// In [low, high).
void draw_integers(const Executor& executor, const Tensor& tensor, const Numbering& numbering,
                   const Stream& stream, std::int64_t low, std::int64_t high);

/// Throws, before writing, if a row of `logits` is not a distribution.
void draw_classes(const Executor& executor, const Tensor& classes, const Numbering& numbering,
                  const Stream& stream, const Tensor& logits);

}  // namespace talweg::detail
