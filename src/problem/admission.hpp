#pragma once

// The checks of new and rebound parameters that take more than one rank. Both are collective.

#include "problem/parameter_set.hpp"

namespace talweg::detail {

/// Throws unless parameters are apart in memory, and the ranks own each element once.
void settle_parameters(const Topology& topology, ParameterSet& parameters);

/// Throws unless ranks that hold the same elements have the same values.
void compare_replicas(const Executor& executor, const Topology& topology,
                      const std::vector<Entry*>& entries);

}  // namespace talweg::detail
