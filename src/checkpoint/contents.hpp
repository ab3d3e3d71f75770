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
#include "core/tensors.hpp"

namespace talweg::detail {

/// The newest version. It adds packed parameters, so a file without any is written as version 1.
inline constexpr std::int64_t format_version = 2;

using Attribute = std::variant<std::int64_t, double, std::string>;

/// This rank's parts of an array: the memory to save from or to load into.
struct LocalParts {
  std::vector<Patch> patches;
  /// If set, there is exactly one patch, which holds the rows that this index lists. The patch's
  /// region is then ignored.
  std::shared_ptr<const RowIndex> index;
  bool is_whole = false;  ///< every rank has the whole array in one patch; rank 0 saves it
  bool saves = true;      ///< false if another rank saves the same elements
  bool is_index = false;  ///< the elements are the ids in `index`; saved but never loaded
};

/// The metadata of one array in a checkpoint, and where this rank keeps its elements.
struct StoredArray {
  ScalarType type = ScalarType::none;
  Shape shape;
  std::uint64_t checksum = 0;
  /// Set on every rank, or on no rank to leave the array unread.
  std::optional<LocalParts> local_parts;
  /// Where its bytes start in the file, or -1 if they can be reached only through HDF5.
  std::int64_t address = -1;
  /// If its record is packed, the place of its first element in the dataset that it shares.
  std::int64_t packed_at = -1;

  std::int64_t bytes() const { return shape.count() * size_of(type); }
};

/// Named numbers, texts and arrays.
struct Record {
  std::map<std::string, Attribute> attributes;
  std::map<std::string, StoredArray> arrays;
  bool is_packed = false;  ///< whether it is stored among others, without a group of its own
  bool may_lack_arrays =
      false;  ///< whether an upgrade has added state arrays, which start as zeros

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

/// The name of the shared record that says where the run stood.
inline constexpr const char* run_record = "run";

/// All the records of a checkpoint.
struct Contents {
  Record root;  ///< the top-level attributes, and the extra arrays that the caller saves
  std::map<std::string, Record> parameters;
  std::map<std::string, Record> shared;  ///< state that does not belong to a single parameter
};

/// Encodes the attributes, and the arrays' types, shapes and checksums, in a canonical form. The
/// file stores the hash of this text.
std::string serialize(const Contents& contents);
Contents deserialize(std::string_view text);

/// The same encoding, of the packed parameters alone.
std::string serialize_packed(const Contents& contents);

/// Packs the small parameters if there are many, because HDF5 is slow to make a group for each.
void pack_small_parameters(Contents& contents);

std::int64_t format_version_of(const Contents& contents);

/// Where an array is in a file.
struct ArrayName {
  std::string_view group, record, array;  ///< `record` is empty for an extra array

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

/// Calls `visit(name, array)` for each array. Equal contents are visited in the same order.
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
