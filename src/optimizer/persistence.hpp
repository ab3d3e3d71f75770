#pragma once

// How an optimizer maps onto a checkpoint. Both calls are collective.

#include <cstdint>
#include <string>

#include "optimizer/parameter_set.hpp"

namespace talweg::detail {

/// The parameters need their state.
void save_parameters(const Executor& executor, const Topology& topology, const std::string& path,
                     ParameterSet& parameters, std::int64_t step);

/// Returns the stored step count. A refusal comes before the first change.
std::int64_t load_parameters(const Executor& executor, const Topology& topology,
                             const std::string& path, ParameterSet& parameters);

}  // namespace talweg::detail
