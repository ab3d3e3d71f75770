#pragma once

// Assigns the blocks of the matrix methods to ranks, and allocates their state.

#include <memory>
#include <vector>

#include "problem/entry.hpp"

namespace talweg::detail {

/// The blocks of each entry, or null for an entry without blocks.
using BlockPlan = std::vector<std::shared_ptr<BlockGrid>>;

/// Blocks that already have state keep their owners, and new blocks go to the ranks with the least
/// work. Throws if a parameter cannot be cut into blocks.
BlockPlan plan_blocks(const std::vector<Entry*>& entries, const OptimizerOptions& options,
                      const Comm& comm);

/// Allocates state for this rank's blocks that have none. Blocks of equal form share an allocation.
void allocate_blocks(const Executor& executor, const std::vector<Entry*>& entries,
                     const BlockPlan& plan);

std::int64_t block_state_bytes(const BlockGrid& blocks);

/// For each entry that has blocks and whose elements are spread over the ranks, tells the blocks'
/// owners which rank updates which region. Collective.
std::vector<Holders> find_holders(const Topology& topology, const std::vector<Entry*>& entries);

}  // namespace talweg::detail
