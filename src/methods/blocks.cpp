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

Blocks cut_into_blocks(const Blocking& blocking, const Recipe& recipe, const Shape& shape,
                       ScalarType type) {
  Blocks blocks;
  if (shape.count() == 0) return blocks;
  const Shape edges = blocking.edges(recipe, shape);
  Blocks models;  // the first block of each size, whose form the later blocks share
  Region region = whole(shape);
  for (int axis = 0; axis >= 0;) {
    for (int k = 0; k < shape.rank(); ++k)
      region.extents[k] = std::min(edges[k], shape[k] - region.offset[k]);
    auto model = std::find_if(models.begin(), models.end(), [&](const Block& block) {
      return block.region.extents == region.extents;
    });
    if (model == models.end()) {
      model = models.insert(model, {region, std::make_shared<BlockForm>(blocking.form(
                                                recipe, shape, region.extents, type))});
    }
    blocks.push_back({region, model->form});
    for (axis = shape.rank() - 1; axis >= 0; --axis) {
      region.offset[axis] += region.extents[axis];
      if (region.offset[axis] < shape[axis]) break;
      region.offset[axis] = 0;
    }
  }
  return blocks;
}

}  // namespace talweg::detail
