#include "persistence/networks.hpp"

#include <algorithm>

#include "persistence/mismatch.hpp"
#include "problem/network_names.hpp"

namespace talweg::detail {

void store_networks(const DeclaredNetworks& networks, Contents& contents) {
  for (const auto& [name, network] : networks)
    contents.shared[run_record].attributes[concat(network_attribute, name)] = network.description;
}

DeclaredNetworks networks_among(Problem& problem, const std::vector<Entry*>& entries) {
  DeclaredNetworks found;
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

DeclaredNetworks match_networks(const DeclaredNetworks& networks,
                                const std::vector<Entry*>& entries, Contents& contents) {
  DeclaredNetworks plain = networks;
  const Record& run = contents.shared[run_record];
  for (const auto& [key, unused] : run.attributes) {
    if (key.rfind(network_attribute, 0) != 0) continue;
    const std::string name = key.substr(network_attribute.size());
    if (const auto own = networks.find(name); own != networks.end()) {
      if (run.get<std::string>(key) != own->second.description)
        mismatch("network ", quote(name), " has ", run.get<std::string>(key), " in the file and ",
                 own->second.description, " here");
      plain.erase(name);
      continue;
    }
    for (std::int64_t k = 0;
         contents.parameters.count(prefix_of_network(name) + weight_name(k)) > 0; ++k) {
      for (const Entry* entry : entries) {
        if (entry->name != prefix_of_network(name) + weight_name(k)) continue;
        mismatch(quote(entry->name),
                 " is a network's, and works only on standardized values. Load ",
                 "it into a network, or take plain weights from `talweg export`");
      }
    }
  }
  return plain;
}

Extras units_of(Problem& problem, const DeclaredNetworks& networks, const DeclaredNetworks& plain) {
  Extras units;
  for (const auto& [name, network] : networks) {
    if (plain.count(name) > 0) continue;
    for (const auto& [own, neutral] : network.neutral_extras) units[own] = problem.extras().at(own);
  }
  return units;
}

}  // namespace talweg::detail
