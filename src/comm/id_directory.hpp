#pragma once

#include <string>
#include <vector>

#include "comm/topology.hpp"

namespace talweg::detail {

/// Sets `positions[k]` to the position of `ids[k]` in the sorted list of all ids in the domain, and
/// returns the length of that list. `ids` must be sorted. Throws if two ranks have the same id.
/// Collective.
///
/// This is a distributed sort: each of the P ranks receives 1/P of the ids, however the ids are
/// distributed.
std::int64_t locate_ids(const Topology& topology, const std::vector<std::int64_t>& ids,
                        std::vector<std::int64_t>& positions, const std::string& what);

}  // namespace talweg::detail
