#include "persistence/mismatch.hpp"

#include <set>

#include "persistence/stored_arrays.hpp"

namespace talweg::detail {
namespace {

/// Throws unless the stored parameter has the entry's shape, type and ids. Collective.
void check_same_elements(const Comm& domain, const Record& record, const Entry& entry) {
  const std::string name = quote(entry.name);
  const auto values = record.arrays.find("values");
  if (values == record.arrays.end()) fail(ErrorCode::checkpoint_damaged, name, " has no values");
  if (values->second.shape != entry.placement.global_shape) {
    mismatch(name, " is ", values->second.shape, " in the file and ", entry.placement.global_shape,
             " here");
  }
  if (values->second.type != entry.values.type) {
    mismatch(name, " is of ", values->second.type, " in the file and ", entry.values.type, " here");
  }
  const auto ids = record.arrays.find("ids");
  if ((ids != record.arrays.end()) != (entry.placement.index != nullptr)) {
    mismatch(name, " is indexed ",
             entry.placement.index ? "here, but not in the file" : "in the file, but not here");
  }
  if (entry.placement.index &&
      ids->second.checksum != ids_checksum(domain, *entry.placement.index)) {
    mismatch(name, " has other ids in the file than here");
  }
}

}  // namespace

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
    check_same_elements(domain, found->second, *entry);
  }
  if (exactly && !surplus.empty()) mismatch(first_surplus);
}

void check_same_extras(const Contents& contents, const std::map<std::string, Tensor>& extras) {
  for (const auto& [name, own] : extras) {
    const auto found = contents.root.arrays.find(name);
    if (found == contents.root.arrays.end())
      mismatch("extra ", quote(name), " is here but not in the file");
    const StoredArray& stored = found->second;
    if (stored.shape == own.shape && stored.type == own.type) continue;
    mismatch("extra ", quote(name), " is ", stored.shape, " of ", stored.type, " in the file and ",
             own.shape, " of ", own.type, " here");
  }
}

}  // namespace talweg::detail
