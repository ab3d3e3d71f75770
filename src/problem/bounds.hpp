#pragma once

#include "problem/entry.hpp"

namespace talweg::detail {

/// Each replaces the entry's bounds of either kind, or throws and leaves them.
void set_bounds(Entry& entry, double lower, double upper);
void set_bounds(const Executor& executor, Entry& entry, const Tensor& lower, const Tensor& upper);

/// Copies the weights of the inner product, or removes them.
void set_weights(const Executor& executor, Entry& entry, const Tensor& weights);

/// The same for the entries' typical sizes.
void set_scales(const Executor& executor, Entry& entry, const Tensor& scales);

}  // namespace talweg::detail
