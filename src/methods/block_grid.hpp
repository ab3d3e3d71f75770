#pragma once

#include "comm/planner.hpp"
#include "methods/blocks.hpp"

namespace talweg::detail {

/// A parameter's blocks. A rank lists only those that it owns, and works out any other on demand.
class BlockGrid {
 public:
  /// The blocks of one size. Those at the far end of an axis may be shorter than the rest.
  struct Family {
    Region cells;  ///< where they are in the grid
    Shape extents;
    std::shared_ptr<const BlockForm> form;
    Allotment owners{};  ///< of its blocks in row-major order; empty if every rank has them all

    std::int64_t count() const { return cells.extents.count(); }
  };

  /// Cuts a parameter into blocks, of which this rank owns none yet.
  BlockGrid(const Blocking& blocking, const Recipe& recipe, const Shape& shape, ScalarType type);

  /// Fills `own`, once the families have their owners.
  void list_own(int rank);

  std::int64_t count() const { return counts_.count(); }

  /// A block, without its state.
  Block at(std::int64_t number) const;

  /// The numbers of the blocks that overlap a region of the parameter, in rising order.
  std::vector<std::int64_t> overlapping(const Region& region) const;

  /// How many blocks of a family have a lower number than `number`.
  std::int64_t count_before(const Family& family, std::int64_t number) const;

  std::vector<Family> families;
  std::vector<Block> own;  ///< in rising order of their numbers

 private:
  /// The number of the block that has the row-major `index` within `cells`.
  std::int64_t number_in(const Region& cells, std::int64_t index) const;

  Shape edges_, counts_;
};

}  // namespace talweg::detail
