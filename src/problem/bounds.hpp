#pragma once

#include "problem/entry.hpp"

namespace talweg::detail {

/// Both overloads replace the entry's bounds, whether those were numbers or arrays. If the call
/// throws, the old bounds stay.
void set_bounds(Entry& entry, double lower, double upper);
void set_bounds(const Executor& executor, Entry& entry, const Tensor& lower, const Tensor& upper);

/// Copies the weights of the inner product. An empty Tensor removes them.
void set_weights(const Executor& executor, Entry& entry, const Tensor& weights);

/// Copies the typical size of each element. An empty Tensor removes the sizes.
void set_scales(const Executor& executor, Entry& entry, const Tensor& scales);

/// Copies the flags of the logarithmic entries. An empty Tensor removes them.
void set_log_flags(const Executor& executor, Entry& entry, const Tensor& flags);

/// Both overloads copy a prior. Empty Tensors remove it.
void set_prior(const Executor& executor, Entry& entry, double mean, double deviation);
void set_prior(const Executor& executor, Entry& entry, const Tensor& mean, const Tensor& deviation);

/// A copy, in the parameter's layout, of an array whose entries must be finite. `role` names it in
/// errors. Without `given`, the result is empty.
Tensor copy_finite(const Executor& executor, const Entry& entry, const Tensor& given,
                   std::string_view role);

}  // namespace talweg::detail
