#pragma once

// What must be the same on every rank: as a hash to compare, and as text to explain a difference.

#include <cstdint>
#include <string>

#include "optimizer/parameter_set.hpp"

namespace talweg::detail {

std::uint64_t configuration_hash(ParameterSet& parameters);

/// Lines for Agreement::meet.
std::string describe(ParameterSet& parameters);

}  // namespace talweg::detail
