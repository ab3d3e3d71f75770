#include "persistence/mismatch.hpp"

#include <set>

#include "persistence/stored_arrays.hpp"

namespace talweg::detail {

void check_same_elements(const Comm& domain, const std::string& what, const StoredArray& stored,
                         const Record& with_ids, const PlacedArray& own) {
  const Placement& placement = own.placement;
  if (stored.shape != placement.global_shape)
    mismatch(what, " is ", stored.shape, " in the file and ", placement.global_shape, " here");
  if (stored.type != own.values.type)
    mismatch(what, " is of ", stored.type, " in the file and ", own.values.type, " here");
  const auto ids = with_ids.arrays.find("ids");
  if ((ids != with_ids.arrays.end()) != (placement.index != nullptr)) {
    mismatch(what, " is indexed ",
             placement.index ? "here, but not in the file" : "in the file, but not here");
  }
  if (placement.index && ids->second.checksum != ids_checksum(domain, *placement.index))
    mismatch(what, " has other ids in the file than here");
}

void check_same_structure(const Recipe& stored, const Recipe& own, const std::string& where) {
  if (const auto* change = first_change(stored, own, Lifetime::structural)) {
    const std::string_view name = change->option->name;
    mismatch("option ", quote(name), where, " is ", stored.settings.find(name)->assignment().value,
             " in the file and ", change->assignment().value, " here",
             name == "method" && where.empty()
                 ? " (if the run had changed it by restart, do that first)"
                 : "");
  }
}

void check_same_arrays(const Comm& domain, const Contents& contents,
                       const std::vector<Entry*>& entries, bool exactly) {
  std::set<std::string> surplus;
  for (const auto& [name, record] : contents.parameters) surplus.insert(name);
  for (const Entry* entry : entries) surplus.erase(entry->name);
  const std::string first_surplus =
      surplus.empty() ? "" : concat(quote(*surplus.begin()), " is in the file but not here");
  for (const Entry* entry : entries) {
    const auto found = contents.parameters.find(entry->name);
    if (found == contents.parameters.end()) {
      mismatch(quote(entry->name), " is here but not in the file", surplus.empty() ? "" : ", and ",
               first_surplus);
    }
    const Record& record = found->second;
    if (record.arrays.count("values") == 0)
      fail(ErrorCode::checkpoint_damaged, quote(entry->name), " has no values");
    check_same_elements(domain, quote(entry->name), record.arrays.at("values"), record, *entry);
  }
  if (exactly && !surplus.empty()) mismatch(first_surplus);
}

}  // namespace talweg::detail
