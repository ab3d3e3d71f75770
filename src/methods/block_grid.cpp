#include "methods/block_grid.hpp"

#include <algorithm>

namespace talweg::detail {
namespace {

/// The cell that has the row-major `index` within `cells`.
Shape cell_in(const Region& cells, std::int64_t index) {
  Shape cell = cells.offset;
  for (int axis = cell.rank() - 1; axis >= 0; index /= cells.extents[axis--])
    cell[axis] += index % cells.extents[axis];
  return cell;
}

}  // namespace

BlockGrid::BlockGrid(const Blocking& blocking, const Recipe& recipe, const Shape& shape,
                     ScalarType type)
    : counts_(shape) {
  if (shape.count() == 0) return;
  const int axes = shape.rank();
  edges_ = blocking.edges(recipe, shape);
  for (int axis = 0; axis < axes; ++axis) {
    edges_[axis] = std::min(edges_[axis], shape[axis]);
    counts_[axis] = divide_up(shape[axis], edges_[axis]);
  }
  const Region choices = whole(Shape::filled(axes, 2));  // for each axis, 1 for the short blocks
  for (std::int64_t choice = 0; choice < choices.extents.count(); ++choice) {
    const Shape is_short = cell_in(choices, choice);
    Family family{whole(counts_), edges_, nullptr};
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t full = shape[axis] / edges_[axis];
      family.cells.extents[axis] = is_short[axis] == 0 ? full : counts_[axis] - full;
      if (is_short[axis] == 0) continue;
      family.cells.offset[axis] = full;
      family.extents[axis] = shape[axis] % edges_[axis];
    }
    if (family.count() == 0) continue;
    family.form = std::make_shared<BlockForm>(blocking.form(recipe, shape, family.extents, type));
    families.push_back(std::move(family));
  }
}

void BlockGrid::list_own(int rank) {
  for (const Family& family : families) {
    Interval units{0, family.owners.empty() ? family.count() : 0};
    for (const Portion& portion : family.owners) {
      if (portion.rank == rank) units = portion.units;
    }
    for (std::int64_t index = units.begin; index < units.end; ++index)
      own.push_back(at(number_in(family.cells, index)));
  }
  std::sort(own.begin(), own.end(),
            [](const Block& a, const Block& b) { return a.number < b.number; });
}

Block BlockGrid::at(std::int64_t number) const {
  const Region cell{cell_in(whole(counts_), number), Shape::filled(counts_.rank(), 1)};
  const Family& family = *std::find_if(families.begin(), families.end(), [&](const Family& one) {
    return intersect(one.cells, cell).extents.count() > 0;
  });
  Block block{number, {cell.offset, family.extents}, family.form};
  for (int axis = 0; axis < edges_.rank(); ++axis) block.region.offset[axis] *= edges_[axis];
  if (family.owners.empty()) return block;
  const std::int64_t index = count_before(family, number);
  const auto ends_before = [&](const Portion& portion) { return portion.units.end <= index; };
  block.owner = std::partition_point(family.owners.begin(), family.owners.end(), ends_before)->rank;
  return block;
}

std::vector<std::int64_t> BlockGrid::overlapping(const Region& region) const {
  if (region.extents.count() == 0) return {};
  Region cells = region;
  for (int axis = 0; axis < edges_.rank(); ++axis) {
    cells.offset[axis] /= edges_[axis];
    cells.extents[axis] =
        divide_up(region.offset[axis] + region.extents[axis], edges_[axis]) - cells.offset[axis];
  }
  std::vector<std::int64_t> numbers(cells.extents.count());
  for (std::int64_t i = 0; i < length(numbers); ++i) numbers[i] = number_in(cells, i);
  return numbers;
}

std::int64_t BlockGrid::count_before(const Family& family, std::int64_t number) const {
  const Shape cell = cell_in(whole(counts_), number);
  const auto& [first, extents] = family.cells;
  const Shape strides = row_major_strides(extents);
  std::int64_t count = 0;
  for (int axis = 0; axis < cell.rank(); ++axis) {
    const std::int64_t along = cell[axis] - first[axis];
    count += std::clamp<std::int64_t>(along, 0, extents[axis]) * strides[axis];
    if (along < 0 || along >= extents[axis]) break;
  }
  return count;
}

std::int64_t BlockGrid::number_in(const Region& cells, std::int64_t index) const {
  return offset_of(cell_in(cells, index), row_major_strides(counts_));
}

}  // namespace talweg::detail
