#pragma once

#include <vector>

#include "optimizer/entry.hpp"

namespace talweg::detail {

/// Gives zeroed state to each parameter that has none for its recipe. Arrays follow their
/// parameter's layout, and those of one variant and type share one allocation.
void allocate_state(const Executor& executor, const std::vector<Entry*>& entries);

/// The arrays that the entry's variant names, in that order.
std::vector<Tensor> state_arrays(const Entry& entry);

std::int64_t state_bytes(const Entry& entry);

}  // namespace talweg::detail
