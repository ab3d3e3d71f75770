#pragma once

// What a checkpoint holds, apart from the arrays' elements. See docs/checkpoint-format.md.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "comm/placement.hpp"
#include "core/errors.hpp"

namespace talweg::detail {

inline constexpr std::int64_t format_version = 1;

using Attribute = std::variant<std::int64_t, double, std::string>;

/// What this rank has of an array, to save from or load into.
struct LocalParts {
  std::vector<Patch> patches;
  /// If set, the one patch has the rows that this lists, and its region means nothing.
  std::shared_ptr<const RowIndex> index;
  bool is_whole = false;  ///< every rank has all of it, in one patch; rank 0's is saved
  bool saves = true;      ///< false if another rank saves the same elements
  bool is_index = false;  ///< the elements are the index's ids themselves; they are only saved
};

struct StoredArray {
  ScalarType type = ScalarType::none;
  Shape shape;
  std::uint64_t checksum = 0;
  std::optional<LocalParts> local_parts;  ///< on every rank, or on none to leave the array unread
};

/// Named numbers, texts and arrays.
struct Record {
  std::map<std::string, Attribute> attributes;
  std::map<std::string, StoredArray> arrays;

  /// Throws if the attribute is missing or of another type.
  template <class T>
  const T& get(const std::string& name) const {
    const auto found = attributes.find(name);
    const T* value = found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
    if (value == nullptr)
      fail(ErrorCode::checkpoint_damaged, "attribute ", quote(name), " is missing");
    return *value;
  }
};

struct Contents {
  Record root;  ///< its arrays are the caller's extras
  std::map<std::string, Record> parameters;
  std::map<std::string, Record> shared;  ///< state that belongs to no one parameter
};

/// Everything but StoredArray::local_parts, in the canonical form whose hash the file stores.
std::string serialize(const Contents& contents);
Contents deserialize(std::string_view text);

/// Where an array is in a file.
struct ArrayName {
  std::string_view group, record, array;  ///< an extra has no record

  std::string text() const {
    if (record.empty()) return concat("extra ", quote(array));
    return concat("array ", quote(array), " of ", group == "shared" ? "the state of " : "",
                  quote(record));
  }
};

/// Calls `visit(group name, records)` for the parameters, and for the shared state.
template <class AnyContents, class Visit>
void for_groups(AnyContents& contents, const Visit& visit) {
  visit("parameters", contents.parameters);
  visit("shared", contents.shared);
}

/// Calls `visit(name, array)` for each array, in the same order for equal contents.
template <class AnyContents, class Visit>
void for_arrays(AnyContents& contents, const Visit& visit) {
  for (auto& [name, array] : contents.root.arrays) visit(ArrayName{"extras", "", name}, array);
  for_groups(contents, [&](std::string_view group, auto& records) {
    for (auto& [owner, record] : records) {
      for (auto& [name, array] : record.arrays) visit(ArrayName{group, owner, name}, array);
    }
  });
}

}  // namespace talweg::detail
