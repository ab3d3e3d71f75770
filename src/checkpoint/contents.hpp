#pragma once

// What a checkpoint holds, apart from the arrays' elements. See docs/checkpoint-format.md.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "core/errors.hpp"

namespace talweg::detail {

inline constexpr std::int64_t format_version = 1;

using Attribute = std::variant<std::int64_t, double, std::string>;

struct StoredArray {
  ScalarType type = ScalarType::none;
  Shape shape;
  std::uint64_t checksum = 0;
  Tensor data;  ///< where it is in memory, to save from or load into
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
  Record root;
  std::map<std::string, Record> parameters;
};

/// Everything but StoredArray::data, in the canonical form whose hash the file stores.
std::string serialize(const Contents& contents);
Contents deserialize(std::string_view text);

/// Calls `visit(parameter name, array name, array)` for each array of each parameter.
template <class AnyContents, class Visit>
void for_arrays(AnyContents& contents, const Visit& visit) {
  for (auto& [parameter, record] : contents.parameters) {
    for (auto& [name, array] : record.arrays) visit(parameter, name, array);
  }
}

}  // namespace talweg::detail
