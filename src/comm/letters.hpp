#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

/// Lists of words, by the rank that each is for, or from.
using Letters = std::map<int, std::vector<std::int64_t>>;

/// Delivers each rank's letters, and returns those that this rank has got. A rank need not know who
/// writes to it. Beside the letters, it takes two words for each rank. Collective.
Letters deliver(const Comm& comm, Letters outgoing);

}  // namespace talweg::detail
