#include "problem/admission.hpp"

#include "comm/agreement.hpp"
#include "core/hash.hpp"
#include "kernels/inspect.hpp"

namespace talweg::detail {

void complete_placements(const Topology& topology, Problem& problem) {
  collectively(topology.all(), [&] { problem.check_rebound(); });
  for (Entry* entry : problem.entries()) {
    if (entry->is_placed) continue;
    complete_placement(topology, entry->placement, entry->values.shape,
                       concat("parameter ", quote(entry->name)));
    entry->install(entry->configuration);
    entry->is_placed = true;
  }
}

void place_extras(const Topology& topology, Problem& problem) {
  for (auto& [name, extra] : problem.extras()) {
    // One rank may have added an extra again, and another not.
    if (extra.placement.replicated() ||
        topology.all().all_reduced(extra.is_placed ? 1 : 0, Reduce::min) == 1)
      continue;
    complete_placement(topology, extra.placement, extra.values.shape,
                       concat("extra ", quote(name)));
    extra.is_placed = true;
  }
}

void compare_replicas(const Executor& executor, const Topology& topology,
                      const std::vector<Entry*>& entries) {
  if (topology.all().size() == 1) return;
  // The ranks must agree on what to compare, because one rank may have rebound a parameter that the
  // others have not.
  std::vector<std::int32_t> due;
  for (const Entry* entry : entries)
    due.push_back(entry->replicas_compared || entry->apart ? 0 : 1);
  topology.all().all_reduce(due, Reduce::max);

  std::optional<Error> error;
  for (const bool replicated : {true, false}) {
    const Comm& twins = replicated ? topology.all() : topology.ensemble();
    std::vector<const Entry*> compared;
    std::vector<std::uint64_t> own;
    for (std::size_t i = 0; i < entries.size() && twins.size() > 1; ++i) {
      const Entry& entry = *entries[i];
      if (due[i] == 0 || entry.placement.replicated() != replicated || entry.owns_nothing())
        continue;
      compared.push_back(&entry);
      Hash all;
      all.word(entry.bounds ? entry.bounds->checksum : 0).word(entry.coefficients_checksum);
      all.word(checksum(executor, entry.values));
      for (const auto& [role, array] : Entry::settings)
        all.word(entry.*array ? checksum(executor, entry.*array) : 0);
      own.push_back(all.value());
    }
    std::vector<std::uint64_t> first = own;
    twins.broadcast(first, 0);
    const auto differing = std::mismatch(own.begin(), own.end(), first.begin()).first;
    if (differing == own.end()) continue;
    error = make_error(
        ErrorCode::ranks_disagree, "parameter ", quote(compared[differing - own.begin()]->name),
        replicated
            ? " is replicated, but has other values, weights, scales or coefficients than on rank 0"
            : " has other values or bounds than on the first rank of this ensemble",
        "; initialize it alike, or broadcast it. Nothing was changed.");
  }
  throw_on_all_ranks(topology.all(), error);
  for (Entry* entry : entries) entry->replicas_compared = true;
}

}  // namespace talweg::detail
