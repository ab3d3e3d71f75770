#pragma once

// What must be the same on every rank: as a hash to compare, and as text to explain a difference.

#include <cstdint>
#include <string>

#include "problem/entry.hpp"

namespace talweg::detail {

std::uint64_t configuration_hash(const Recipe& optimizer, const std::vector<Entry*>& entries);

/// Describes the options and parameters in lines of "subject<tab>fact", for Agreement::enforce.
std::string describe(const Recipe& optimizer, const std::vector<Entry*>& entries);

/// Describes the caller's extras in lines of "subject<tab>fact".
std::string describe_extras(const Extras& extras);

}  // namespace talweg::detail
