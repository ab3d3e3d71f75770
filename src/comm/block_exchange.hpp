#pragma once

#include <optional>
#include <vector>

#include "comm/comm.hpp"
#include "comm/staged.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

/// As a block's owner, means that every rank processes its own copy of the block.
inline constexpr int every_rank = -1;

/// A rank, and a region of a global array that the rank holds and updates.
struct Holder {
  int rank;
  Region region;
  bool sends;  ///< false if another holder has the same elements and sends them instead
};

/// The holders of an array that this rank deals with, in the order of their ranks: itself, and
/// those that hold a part of a block that it owns. It is null if every rank has the whole array.
using Holders = std::optional<std::vector<Holder>>;

/// Redistributes arrays that are processed in blocks. `collect` assembles each block on the rank
/// that owns the block, and `spread` sends the owner's result back to every rank that holds a part
/// of the block. An "item" is the index of an array.
class BlockExchange {
 public:
  struct Block {
    std::int64_t item;
    Region region;
    int owner;
  };

  /// `blocks` are those that this rank owns or holds a part of, in an order on which ranks agree.
  BlockExchange(const Executor& executor, const Comm& comm, ScalarType type,
                const std::vector<Block>& blocks, const std::vector<Holders>& holders,
                bool gpu_aware);

  /// The number of elements that a block occupies in storage, including padding. The blocks of one
  /// item that have the same owner are stored in the order in which they were given.
  static std::int64_t pitch(const Shape& extents) { return divide_up(extents.count(), 16) * 16; }

  /// The address of a block, which is dense and row-major. The owner reads its input there, and
  /// overwrites the input with the result.
  void* place(std::int64_t block) const { return places_[block]; }

  /// The patches of an item that this rank must fill before `collect`.
  const std::vector<Patch>& inputs(std::int64_t item) const { return inward_.patches[item]; }

  /// The patches in which this rank finds an item's result after `spread`.
  const std::vector<Patch>& outputs(std::int64_t item) const { return outward_.patches[item]; }

  /// `collect` sends from holders to owners, and `spread` sends back. Both are collective.
  void collect();
  void spread();

 private:
  /// The messages between holders and owners, in one direction. `at_holder` and `at_owner` divide
  /// the holder's and the owner's buffer by the rank at the other end of the message.
  struct Route {
    std::vector<std::vector<Patch>> patches;
    Offsets at_holder, at_owner;
    Buffer holder_buffer, owner_buffer;
    Copier copier;  ///< copies between `owner_buffer` and the blocks that this rank owns
  };

  void place_blocks(const std::vector<Block>& blocks, const std::vector<Holders>& holders);
  Route make_route(bool inward, const std::vector<Block>& blocks,
                   const std::vector<Holders>& holders) const;
  void transfer(const Buffer& from, const Offsets& sent, const Buffer& to, const Offsets& received);

  const Executor& executor_;
  const Comm& comm_;
  ScalarType type_;
  /// First every rank's blocks of replicated arrays, divided among the ranks by `shares_`; then the
  /// other blocks that this rank processes.
  Buffer storage_;
  Offsets shares_;
  std::vector<void*> places_;
  Route inward_, outward_;
  bool has_holders_ = false;
  Staging staged_out_, staged_in_;
};

}  // namespace talweg::detail
