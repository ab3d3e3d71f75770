#include "persistence/networks.hpp"

#include <algorithm>

#include "kernels/copy.hpp"
#include "persistence/extras.hpp"
#include "persistence/mismatch.hpp"

namespace talweg::detail {

void store_networks(const StoredNetworks& networks, Contents& contents) {
  for (const auto& [name, network] : networks)
    contents.shared[run_record].attributes[concat(network_attribute, name)] = network.description;
}

void check_same_networks(const StoredNetworks& networks, Contents& contents) {
  const Record& run = contents.shared[run_record];
  for (const auto& [name, network] : networks) {
    const std::string key = concat(network_attribute, name);
    if (run.attributes.count(key) > 0 && run.get<std::string>(key) != network.description)
      mismatch("network ", quote(name), " has ", run.get<std::string>(key), " in the file and ",
               network.description, " here");
  }
}

StoredNetworks networks_among(Problem& problem, const std::vector<Entry*>& entries) {
  StoredNetworks found;
  for (const auto& named : problem.networks()) {
    const auto is_own = [&](const Entry* entry) {
      return named.second.parameters.count(entry->name) > 0;
    };
    const auto count = std::count_if(entries.begin(), entries.end(), is_own);
    if (count == 0) continue;
    if (count < length(named.second.parameters))
      fail(ErrorCode::invalid_argument, "network ", quote(named.first), " loads only as a whole, ",
           "with its standardization; name all of its parameters, or none");
    found.insert(named);
  }
  return found;
}

void prepare_to_load_units(const Topology& topology, Problem& problem, StoredNetworks& networks,
                           Contents& contents) {
  check_same_networks(networks, contents);
  Extras stored;
  for (auto next = networks.begin(); next != networks.end();) {
    const std::size_t before = stored.size();
    for (const auto& [name, neutral] : next->second.neutral_extras) {
      if (contents.root.arrays.count(name) > 0) stored[name] = problem.extras().at(name);
    }
    next = stored.size() > before ? networks.erase(next) : std::next(next);
  }
  if (!stored.empty()) prepare_to_load_extras(topology, stored, contents);
}

void reset_units(const Executor& executor, Problem& problem, const StoredNetworks& networks) {
  for (const auto& [unused, network] : networks) {
    for (const auto& [name, neutral] : network.neutral_extras)
      fill(executor, problem.extras().at(name).values, neutral);
  }
}

}  // namespace talweg::detail
