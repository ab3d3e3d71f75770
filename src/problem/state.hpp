#pragma once

#include <vector>

#include "comm/messages.hpp"
#include "problem/entry.hpp"

namespace talweg::detail {

/// The messages that carry the replicated entries, or else the spread ones. Items are numbered
/// as in `entries`. With `shard_state`, the replicated entries' shares say who keeps which state.
std::vector<Message> messages_for(const std::vector<Entry*>& entries, bool replicated,
                                  const OptimizerOptions& options, int ranks);

/// Gives fresh state to each parameter that has none for its recipe and shard. Arrays follow their
/// parameter's layout, and the arrays of one variant and type share one allocation.
void allocate_state(const Executor& executor, const Comm& comm, const std::vector<Entry*>& entries,
                    const OptimizerOptions& options);

/// What `allocate_state` and the matrix methods would allocate.
MemoryEstimate estimate_memory(const Executor& executor, const Comm& comm,
                               const std::vector<Entry*>& entries, const OptimizerOptions& options);

/// The regions of this rank's array for which it keeps state.
std::vector<Region> owned_regions(const Entry& entry);

/// The arrays that the entry's variant names, in that order, over part of an owned region.
std::vector<Tensor> state_arrays(const Entry& entry, const Region& region);

/// All of this rank's state arrays of the entry.
Span state_span(const Entry& entry);

std::int64_t state_bytes(const Entry& entry, int rank);

}  // namespace talweg::detail
