#pragma once

#include <string>
#include <vector>

#include "comm/topology.hpp"

namespace talweg::detail {

/// Finds where each of this rank's sorted `ids` stands among those of the whole domain, and returns
/// how many there are. Throws if two ranks have the same id. Collective.
///
/// It is a distributed sort: each rank sees 1/P of the ids, however they are spread.
std::int64_t locate_ids(const Topology& topology, const std::vector<std::int64_t>& ids,
                        std::vector<std::int64_t>& positions, const std::string& what);

}  // namespace talweg::detail
