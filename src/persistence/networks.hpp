#pragma once

// Networks in a checkpoint. The run's record describes each, and extras hold its standardization.

#include "checkpoint/contents.hpp"
#include "problem/problem.hpp"

namespace talweg::detail {

/// Starts the name of the attribute that describes a network. The network's name follows.
inline constexpr std::string_view network_attribute = "network ";

void store_networks(const StoredNetworks& networks, Contents& contents);

/// Throws if the file describes one of these networks otherwise.
void check_same_networks(const StoredNetworks& networks, Contents& contents);

/// The networks whose parameters are among `entries`. Throws if only a part of one is.
StoredNetworks networks_among(Problem& problem, const std::vector<Entry*>& entries);

/// For a load of values alone: tells the reader where the standardization goes, and takes those
/// networks out of `networks` that the file has one for. Collective.
void prepare_to_load_units(const Topology& topology, Problem& problem, StoredNetworks& networks,
                           Contents& contents);

/// Weights that have come without a standardization work on the caller's own units.
void reset_units(const Executor& executor, Problem& problem, const StoredNetworks& networks);

}  // namespace talweg::detail
