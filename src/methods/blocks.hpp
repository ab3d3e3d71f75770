#pragma once

// The blocks into which matrix methods cut a parameter, and the state that each block keeps. Blocks
// depend only on a parameter's global shape and options.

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
    zeros,     ///< a square matrix that starts as zeros
    identity,  ///< a square matrix that starts as I
  };

  std::string name;
  Kind kind;
  std::int64_t rows, columns;
  std::int64_t offset;  ///< in elements, from the start of the block's state
};

/// Describes the state arrays and the cost of a block. The states of blocks with the same form lie
/// at equal distances in memory, so that they can be processed as a batch.
struct BlockForm {
  static constexpr int none = -1;

  /// A factor's root and basis, as indexes of `arrays`.
  struct Result {
    int root = none, basis = none;
    /// The array that says whether a delayed root was computed, skipped or failed.
    int outcome = none;
  };

  /// The Kronecker factor of one axis: its statistics, and the roots or bases computed from them.
  struct Factor {
    int axis;
    int statistics;
    Result current;
    std::vector<Result> pending;
  };

  Shape axes;       ///< the block's shape, as the method sees it
  ScalarType type;  ///< of the state, and of the arithmetic
  std::vector<BlockArray> arrays{};
  std::vector<Factor> factors{};
  std::int64_t pitch = 0;  ///< the number of elements in a block's state, including padding
  BlockScheduler::Job job{};

  /// Appends an array, and returns its index. Only a square array needs `side`.
  int add(std::string name, BlockArray::Kind kind, std::int64_t side = 0);

  /// The index of an array, or `none`.
  int find(std::string_view name) const;

  std::int64_t state_bytes() const;

  /// A text that is equal for equal forms.
  std::string signature() const;
};

/// One block of a parameter, and the rank that owns it.
struct Block {
  std::int64_t number;  ///< its place among the parameter's blocks, in row-major order
  Region region;
  std::shared_ptr<const BlockForm> form;
  int owner = every_rank;
  Buffer state{};  ///< allocated only on the block's owner
};

/// How a method cuts a parameter into blocks.
struct Blocking {
  /// The distance between cuts, along each axis.
  Shape (*edges)(const Recipe&, const Shape& shape);

  /// The form of a block with these extents. Throws if the block is too large.
  BlockForm (*form)(const Recipe&, const Shape& shape, const Shape& extents, ScalarType type);

  /// Describes, for error messages, the settings other than structural options that the forms
  /// depend on.
  std::string (*conditions)(const Recipe&);
};

/// An estimate of the scratch memory that a rank needs for a step on these blocks, in addition to
/// their state.
std::int64_t block_scratch_bytes(const Executor& executor, const std::vector<const Block*>& blocks);

}  // namespace talweg::detail
