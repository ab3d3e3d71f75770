#pragma once

// Questions about the contents of one tensor. Each waits for its answer, and none is for a steady
// step.

#include <cstdint>

#include "core/executor.hpp"

namespace talweg::detail {

/// The sum of each element's checksum_term at its row-major index, whatever the layout.
std::uint64_t checksum(const Executor& executor, const Tensor& tensor);

enum class Finiteness { finite, has_inf, has_nan };

Finiteness finiteness(const Executor& executor, const Tensor& tensor);

/// How many pairs of bounds hold no finite number, or a NaN.
std::int64_t count_empty_intervals(const Executor& executor, const Tensor& lower,
                                   const Tensor& upper);

}  // namespace talweg::detail
