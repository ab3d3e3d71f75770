#pragma once

// Functions that inspect the contents of tensors. Each waits for its result, so they are not meant
// to be called in every optimizer step.

#include <cstdint>

#include "core/executor.hpp"

namespace talweg::detail {

/// The sum of each element's checksum_term at its row-major index, whatever the layout.
std::uint64_t checksum(const Executor& executor, const Tensor& tensor);

enum class Finiteness { finite, has_inf, has_nan };

Finiteness finiteness(const Executor& executor, const Tensor& tensor);

/// Counts the elements at which [lower, upper] contains no finite number, or a bound is NaN.
std::int64_t count_empty_intervals(const Executor& executor, const Tensor& lower,
                                   const Tensor& upper);

}  // namespace talweg::detail
