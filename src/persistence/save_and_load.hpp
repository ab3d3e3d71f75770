#pragma once

// How an optimizer maps onto a checkpoint. All calls are collective.

#include <cstdint>
#include <string>

#include "checkpoint/checkpoint.hpp"
#include "persistence/position.hpp"
#include "problem/problem.hpp"

namespace talweg::detail {

/// The parameters need their state.
void save_parameters(const Executor& executor, const Topology& topology, const Location& location,
                     Problem& problem, const Position& position);

/// A refusal comes before the first change.
Position load_parameters(const Executor& executor, const Topology& topology,
                         const Location& location, Problem& problem);

/// Loads only the entries' values. Here too, a refusal comes before the first change.
void load_values(const Executor& executor, const Topology& topology, const Location& location,
                 const std::vector<Entry*>& entries);

}  // namespace talweg::detail
