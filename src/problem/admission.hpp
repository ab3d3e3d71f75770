#pragma once

// The checks of new and rebound parameters that need all ranks. Both are collective.

#include "problem/problem.hpp"

namespace talweg::detail {

/// Throws if parameters overlap in memory, or unless the ranks own each element exactly once.
void complete_placements(const Topology& topology, Problem& problem);

/// Throws unless ranks that hold the same elements have the same values.
void compare_replicas(const Executor& executor, const Topology& topology,
                      const std::vector<Entry*>& entries);

}  // namespace talweg::detail
