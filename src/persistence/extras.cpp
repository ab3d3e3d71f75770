#include "persistence/extras.hpp"

#include "checkpoint/checksum.hpp"
#include "comm/agreement.hpp"
#include "kernels/inspect.hpp"
#include "persistence/mismatch.hpp"
#include "persistence/stored_arrays.hpp"

namespace talweg::detail {
namespace {

constexpr std::string_view ids_record_prefix = "extra ";

std::uint64_t checksum_anywhere(const Executor& executor, const Tensor& array) {
  const bool is_beside_device = array.memory == Memory::host && executor.memory() != Memory::host;
  return is_beside_device ? checksum_of(nullptr, array.type, {0, array.size()}, array.data)
                          : checksum(executor, array);
}

void compare_copies(const Executor& executor, const Topology& topology, const std::string& name,
                    const PlacedArray& extra) {
  const bool is_replicated = extra.placement.replicated();
  const Comm& twins = is_replicated ? topology.all() : topology.ensemble();
  if (twins.size() == 1) return;
  std::uint64_t own = 0;
  collectively(topology.all(), [&] { own = checksum_anywhere(executor, extra.values); });
  std::uint64_t first = own;
  twins.broadcast(&first, sizeof first, 0);
  collectively(topology.all(), [&] {
    if (own == first) return;
    fail(ErrorCode::ranks_disagree, "extra ", quote(name), " has other values than on ",
         is_replicated ? "rank 0, and a load would give every rank those. Add it with a Box or "
                         "with ids, or as OwnedBy the rank whose values count"
                       : "the first rank of this ensemble, and only those would be saved");
  });
}

}  // namespace

void store_extras(const Executor& executor, const Topology& topology, const Extras& extras,
                  Contents& contents) {
  for (const auto& [name, extra] : extras) compare_copies(executor, topology, name, extra);
  collectively(topology.all(), [&] {
    for (const auto& [name, extra] : extras) {
      contents.root.arrays[name] = stored_values(topology, extra);
      if (!extra.placement.index) continue;
      contents.shared[concat(ids_record_prefix, name)].arrays["ids"] = stored_ids(topology, extra);
    }
  });
}

void prepare_to_load_extras(const Topology& topology, const Extras& extras, Contents& contents) {
  for (const auto& [name, extra] : extras) {
    const std::string what = concat("extra ", quote(name));
    const auto found = contents.root.arrays.find(name);
    if (found == contents.root.arrays.end()) mismatch(what, " is here but not in the file");
    const auto ids = contents.shared.find(concat(ids_record_prefix, name));
    check_same_elements(topology.domain(), what, found->second,
                        ids == contents.shared.end() ? Record() : ids->second, extra);
    found->second.local_parts = stored_values(topology, extra).local_parts;
  }
  for (const auto& [name, unused] : contents.root.arrays)
    contents.shared.erase(concat(ids_record_prefix, name));
}

}  // namespace talweg::detail
