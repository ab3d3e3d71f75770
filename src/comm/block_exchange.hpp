#pragma once

#include <vector>

#include "comm/comm.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

/// The owner of a block that every rank works on for itself.
inline constexpr int every_rank = -1;

/// A region of a global array that some rank updates.
struct Holder {
  int rank;
  Region region;
  bool sends;  ///< false if another holder has the same elements, and speaks for it
};

/// Brings each block of some arrays whole to its owner, and its result to all who hold a part.
class BlockExchange {
 public:
  struct Block {
    std::int64_t item;
    Region region;
    int owner;
  };

  /// `holders` are by item, with none where every rank has the whole array. All ranks give the same
  /// arguments.
  BlockExchange(const Executor& executor, const Comm& comm, ScalarType type,
                const std::vector<Block>& blocks, const std::vector<std::vector<Holder>>& holders,
                bool gpu_aware);

  /// The elements that a block takes up. An owner's blocks of one item lie in the order given.
  static std::int64_t pitch(const Shape& extents) { return divide_up(extents.count(), 16) * 16; }

  /// Where its owner finds a block, dense and row-major, and leaves the result.
  void* place(std::int64_t block) const { return places_[block]; }

  /// What this rank writes of an item before `collect`.
  const std::vector<Patch>& inputs(std::int64_t item) const { return inward_.patches[item]; }

  /// What it reads after `spread`.
  const std::vector<Patch>& outputs(std::int64_t item) const { return outward_.patches[item]; }

  /// Both are collective.
  void collect();
  void spread();

 private:
  /// The messages between holders and owners, in one direction. Offsets are by the other rank.
  struct Route {
    std::vector<std::vector<Patch>> patches;
    Offsets at_holder, at_owner;
    Buffer holder_buffer, owner_buffer;
    Copier copier;  ///< between the owner's buffer and its blocks
  };

  void place_blocks(const std::vector<Block>& blocks,
                    const std::vector<std::vector<Holder>>& holders);
  Route make_route(bool inward, const std::vector<Block>& blocks,
                   const std::vector<std::vector<Holder>>& holders) const;
  void transfer(const Buffer& from, const Offsets& sent, const Buffer& to, const Offsets& received);

  const Executor& executor_;
  const Comm& comm_;
  ScalarType type_;
  Buffer storage_;  ///< each rank's blocks of whole arrays, by `shares_`; then this rank's others
  Offsets shares_;
  std::vector<void*> places_;
  Route inward_, outward_;
  bool has_holders_ = false;
  std::vector<std::byte> staged_out_, staged_in_;  ///< if MPI cannot read the executor's memory
};

}  // namespace talweg::detail
