#pragma once

#include "problem/entry.hpp"

namespace talweg::detail {

/// Each replaces the entry's bounds, whether those were numbers or arrays. If it throws, they stay.
void set_bounds(Entry& entry, double lower, double upper);
void set_bounds(const Executor& executor, Entry& entry, const Tensor& lower, const Tensor& upper);

/// Copies the weights of the inner product, or removes them.
void set_weights(const Executor& executor, Entry& entry, const Tensor& weights);

/// Copies the entries' typical sizes, or removes them.
void set_scales(const Executor& executor, Entry& entry, const Tensor& scales);

}  // namespace talweg::detail
