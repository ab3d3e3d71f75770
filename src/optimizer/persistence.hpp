#pragma once

// How an optimizer maps onto a checkpoint. Both calls are collective.

#include <cstdint>
#include <string>

#include "optimizer/context.hpp"
#include "optimizer/parameter_set.hpp"

namespace talweg::detail {

/// The parameters need their state.
void save_parameters(const Executor& executor, const Topology& topology, const std::string& path,
                     ParameterSet& parameters, const Position& position);

/// A refusal comes before the first change.
Position load_parameters(const Executor& executor, const Topology& topology,
                         const std::string& path, ParameterSet& parameters);

}  // namespace talweg::detail
