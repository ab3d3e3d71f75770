#pragma once

#include "core/executor.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {

/// The terms that a run of elements, in host memory, adds to its array's checksum. An executor on
/// the host, if one is given, lends its threads.
std::uint64_t checksum_of(const Executor* executor, ScalarType type, Interval run,
                          const void* elements);

}  // namespace talweg::detail
