#pragma once

// How an optimizer maps onto a checkpoint. All calls are collective.

#include <cstdint>
#include <string>

#include "checkpoint/checkpoint.hpp"
#include "step/context.hpp"
#include "problem/parameter_set.hpp"

namespace talweg::detail {

/// The parameters need their state.
void save_parameters(const Executor& executor, const Topology& topology, const Location& location,
                     ParameterSet& parameters, const Position& position);

/// A refusal comes before the first change.
Position load_parameters(const Executor& executor, const Topology& topology,
                         const Location& location, ParameterSet& parameters);

/// Only their values, likewise.
void load_values(const Executor& executor, const Topology& topology, const Location& location,
                 const std::vector<Entry*>& entries);

}  // namespace talweg::detail
