#pragma once

// State that is kept by block. Blocks depend only on a parameter's global shape and options.

#include <memory>
#include <string>
#include <vector>

#include "comm/block_exchange.hpp"
#include "dense/block_scheduler.hpp"

namespace talweg::detail {

struct Recipe;

/// One of a block's state arrays.
struct BlockArray {
  enum class Kind {
    elements,  ///< shaped like the block, and zero at first
    zeros,     ///< a square matrix
    identity,  ///< a square matrix that starts as I
  };

  std::string name;
  Kind kind;
  std::int64_t rows, columns;
  std::int64_t offset;  ///< in elements, from the start of the block's state
};

/// The state and the cost of a block. Blocks of one form lie at equal distances, to be batched.
struct BlockForm {
  static constexpr int none = -1;

  /// A factor's root and basis, as indexes of `arrays`.
  struct Result {
    int root = none, basis = none;
    int outcome = none;  ///< whether a delayed root was computed, skipped or failed
  };

  /// The statistics of one axis, and what is made from them.
  struct Factor {
    int axis;
    int statistics;
    Result current;
    std::vector<Result> pending;
  };

  Shape axes;       ///< the block's elements, as the method sees them
  ScalarType type;  ///< of the state, and of the arithmetic
  std::vector<BlockArray> arrays{};
  std::vector<Factor> factors{};
  std::int64_t pitch = 0;  ///< elements of state, with padding
  BlockScheduler::Job job{};

  /// Appends an array, and returns its index. Only a square array needs `side`.
  int add(std::string name, BlockArray::Kind kind, std::int64_t side = 0);

  /// The index of an array, or `none`.
  int find(std::string_view name) const;

  std::int64_t state_bytes() const;

  /// A text that is equal for equal forms.
  std::string signature() const;
};

struct Block {
  Region region;
  std::shared_ptr<const BlockForm> form;
  int owner = every_rank;
  Buffer state{};  ///< on its owner

  bool belongs_to(int rank) const { return owner == rank || owner == every_rank; }
};

/// A parameter's blocks, in row-major order of their corners.
using Blocks = std::vector<Block>;

/// How a method cuts a parameter.
struct Blocking {
  /// The distance between cuts, along each axis.
  Shape (*edges)(const Recipe&, const Shape& shape);

  /// The form of a block with these extents. Throws if the block is too large.
  BlockForm (*form)(const Recipe&, const Shape& shape, const Shape& extents, ScalarType type);

  /// Says in words what the forms depend on, apart from the structural options.
  std::string (*conditions)(const Recipe&);
};

/// The blocks of a parameter, without owners or state.
Blocks cut_into_blocks(const Blocking& blocking, const Recipe& recipe, const Shape& shape,
                       ScalarType type);

/// About how much scratch memory a rank needs for a step on these blocks, beside their state.
std::int64_t block_scratch_bytes(const Executor& executor, const std::vector<const Block*>& blocks);

}  // namespace talweg::detail
