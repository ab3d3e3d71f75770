#pragma once

// Helpers for Method::upgrade.

#include "checkpoint/contents.hpp"
#include "core/assignments.hpp"

namespace talweg::detail {

inline bool has_value(const Assignments& options, std::string_view key, std::string_view value) {
  const std::string* found = options.find(key);
  return found != nullptr && *found == value;
}

/// Calls `edit(options)` for the stored options of the optimizer, and for those of each parameter.
template <class Edit>
void edit_stored_options(Contents& contents, const Edit& edit) {
  const auto edit_record = [&](Record& record) {
    Assignments options(record.get<std::string>("options"));
    edit(options);
    record.attributes["options"] = options.text();
  };
  edit_record(contents.root);
  for (auto& [name, record] : contents.parameters) edit_record(record);
}

}  // namespace talweg::detail
