#pragma once

#include "core/executor.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {

/// Returns the contribution of a run of consecutive elements, in host memory, to their array's
/// checksum. `executor` may be null. If it is a host executor, long runs use its threads.
std::uint64_t checksum_of(const Executor* executor, ScalarType type, Interval run,
                          const void* elements);

}  // namespace talweg::detail
