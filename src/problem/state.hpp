#pragma once

#include <vector>

#include "comm/messages.hpp"
#include "problem/entry.hpp"

namespace talweg::detail {

/// Plans the messages that reduce the replicated entries, or the spread entries if `replicated` is
/// false. Items are numbered as in `entries`. With `shard_state`, each rank's share of the
/// replicated entries' messages also decides which state that rank keeps.
std::vector<Message> messages_for(const std::vector<Entry*>& entries, bool replicated,
                                  const OptimizerOptions& options, int ranks);

/// Gives fresh state to each parameter that has none for its recipe and shard. Arrays follow their
/// parameter's layout, and the arrays of one variant and type share one allocation.
void allocate_state(const Executor& executor, const Comm& comm, const std::vector<Entry*>& entries,
                    const OptimizerOptions& options);

/// Estimates the memory that `allocate_state` and the matrix methods would allocate, with a
/// solver's `scratch_arrays` for each parameter.
MemoryEstimate estimate_memory(const Executor& executor, const Comm& comm,
                               const std::vector<Entry*>& entries, const OptimizerOptions& options,
                               std::int64_t scratch_arrays);

/// The regions of this rank's array for which it keeps state.
std::vector<Region> owned_regions(const Entry& entry);

/// The state arrays that the entry's variant names, in that order, restricted to `region`. The
/// region must lie within one of `owned_regions(entry)`.
std::vector<Tensor> state_arrays(const Entry& entry, const Region& region);

/// All of this rank's state arrays of the entry.
Span state_span(const Entry& entry);

std::int64_t state_bytes(const Entry& entry);

}  // namespace talweg::detail
