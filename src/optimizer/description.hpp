#pragma once

// What must be the same on every rank: as a hash to compare, and as text to explain a difference.

#include <cstdint>
#include <string>

#include "optimizer/entry.hpp"

namespace talweg::detail {

std::uint64_t configuration_hash(const Recipe& optimizer, const std::vector<Entry*>& entries);

/// Lines for Agreement::enforce.
std::string describe(const Recipe& optimizer, const std::vector<Entry*>& entries);

}  // namespace talweg::detail
