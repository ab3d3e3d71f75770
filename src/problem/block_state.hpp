#pragma once

// Who owns which blocks of the matrix methods, and their state.

#include <memory>
#include <vector>

#include "problem/entry.hpp"

namespace talweg::detail {

/// By entry; null for one without blocks.
using BlockPlan = std::vector<std::shared_ptr<Blocks>>;

/// Blocks that have their state stay where they are, and new ones go to the ranks with the least
/// work. Throws if a parameter cannot be cut.
BlockPlan plan_blocks(const std::vector<Entry*>& entries, const OptimizerOptions& options,
                      int ranks);

/// Gives state to those of this rank's blocks that have none. Equal ones share an allocation.
void allocate_blocks(const Executor& executor, int rank, const BlockPlan& plan);

std::int64_t block_state_bytes(const Blocks& blocks, int rank);

/// For each entry with blocks whose elements are spread over the ranks, who updates which.
/// Collective.
std::vector<std::vector<Holder>> find_holders(const Topology& topology,
                                              const std::vector<Entry*>& entries);

}  // namespace talweg::detail
