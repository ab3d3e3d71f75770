#pragma once

// Networks in a checkpoint. The run's record describes each, and extras hold its standardization.

#include "checkpoint/contents.hpp"
#include "problem/problem.hpp"

namespace talweg::detail {

/// Starts the name of the attribute that describes a network. The network's name follows.
inline constexpr std::string_view network_attribute = "network ";

void store_networks(const DeclaredNetworks& networks, Contents& contents);

/// The networks whose parameters are among `entries`. Throws if only a part of one is.
DeclaredNetworks networks_among(Problem& problem, const std::vector<Entry*>& entries);

/// Returns those of `networks` that the file has only plain weights for. Throws if it describes one
/// otherwise, or if an entry would get a network's weights without their standardization.
DeclaredNetworks match_networks(const DeclaredNetworks& networks,
                                const std::vector<Entry*>& entries, Contents& contents);

/// The extras of `networks`, but for those of `plain`.
Extras units_of(Problem& problem, const DeclaredNetworks& networks, const DeclaredNetworks& plain);

}  // namespace talweg::detail
