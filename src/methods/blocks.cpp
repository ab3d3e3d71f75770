#include "methods/blocks.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace talweg::detail {

int BlockForm::add(std::string name, BlockArray::Kind kind, std::int64_t side) {
  const bool is_square = kind != BlockArray::Kind::elements;
  arrays.push_back(
      {std::move(name), kind, is_square ? side : 1, is_square ? side : axes.count(), pitch});
  pitch += divide_up(arrays.back().rows * arrays.back().columns, 16) * 16;
  // Arrays that lie a whole number of pages apart compete for cache sets, so add padding.
  if (pitch * size_of(type) % 4096 == 0) pitch += 5 * 16;
  return static_cast<int>(arrays.size()) - 1;
}

int BlockForm::find(std::string_view name) const {
  const auto found = std::find_if(arrays.begin(), arrays.end(),
                                  [&](const BlockArray& array) { return array.name == name; });
  return found == arrays.end() ? none : static_cast<int>(found - arrays.begin());
}

std::int64_t BlockForm::state_bytes() const {
  std::int64_t elements = 0;
  for (const BlockArray& array : arrays) elements += array.rows * array.columns;
  return elements * size_of(type);
}

std::string BlockForm::signature() const {
  std::string text = concat(axes, " ", type);
  for (const BlockArray& array : arrays) text += concat(" ", array.name);
  return text;
}

}  // namespace talweg::detail
