#pragma once

// The checks of new and rebound arrays that need all ranks. All are collective.

#include "problem/problem.hpp"

namespace talweg::detail {

/// Throws if parameters overlap in memory, or unless the ranks own each element exactly once.
void complete_placements(const Topology& topology, Problem& problem);

/// Throws unless the ranks own each element of the extras exactly once.
void place_extras(const Topology& topology, Problem& problem);

/// Throws unless ranks that hold the same elements have the same values.
void compare_replicas(const Executor& executor, const Topology& topology,
                      const std::vector<Entry*>& entries);

}  // namespace talweg::detail
