#pragma once

// Saves an optimizer to a checkpoint, and loads it from one. All calls are collective.

#include <cstdint>
#include <string>

#include "checkpoint/checkpoint.hpp"
#include "persistence/position.hpp"
#include "problem/problem.hpp"

namespace talweg::detail {

/// Writes a checkpoint. The parameters' state must have been allocated.
SaveReport save_parameters(const Executor& executor, const Topology& topology,
                           const Location& location, Problem& problem, const Position& position);

/// Restores the values, state and options, and returns the stored position of the run. A checkpoint
/// that is refused changes nothing.
Position load_parameters(const Executor& executor, const Topology& topology,
                         const Location& location, Problem& problem);

/// Loads only the entries' values, from a checkpoint or a plain HDF5 file. A file that is refused
/// changes nothing.
void load_values(const Executor& executor, const Topology& topology, const Location& location,
                 Problem& problem, const std::vector<Entry*>& entries);

}  // namespace talweg::detail
