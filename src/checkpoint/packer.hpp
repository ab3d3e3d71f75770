#pragma once

#include <vector>

#include "checkpoint/contents.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// A rank's patches of an array, or some of them, as far as they lie in a run of its elements.
struct Share {
  const StoredArray& array;
  const Patch* begin;
  const Patch* end;
  Interval window;
};

/// The run that a patch fills, if it fills one.
std::optional<Interval> run_of(const StoredArray& array, const Patch& patch);

/// Moves Shares to and from dense host memory. All its calls take their elements in one order.
class Packer {
 public:
  explicit Packer(const Executor& executor) : executor_(executor) {}

  static std::int64_t count(const Share& share);

  /// The rectangles of the array that a share without an index covers.
  static std::vector<Region> regions(const Share& share);

  /// Appends the start and the end of each run of consecutive elements.
  static void describe(const Share& share, std::vector<std::int64_t>& runs);

  /// Both return the elements that they moved.
  std::int64_t pack(const Share& share, void* to) { return move(share, to, true); }
  std::int64_t unpack(const Share& share, void* from) { return move(share, from, false); }

  /// Where the host finds a share of one patch already packed, or null.
  void* in_place(const Share& share) const;

 private:
  std::int64_t move(const Share& share, void* host, bool packing);

  const Executor& executor_;
  Buffer staging_;
  std::int64_t staging_bytes_ = 0;
};

}  // namespace talweg::detail
