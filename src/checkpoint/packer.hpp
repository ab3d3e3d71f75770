#pragma once

#include <functional>

#include "checkpoint/contents.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// The elements of this rank's patches [begin, end) that lie in `window`, a range of the array's
/// row-major order.
struct Share {
  const StoredArray& array;
  const Patch* begin;
  const Patch* end;
  Interval window;
};

/// If the patch is contiguous in the array's row-major order, returns its range in that order.
std::optional<Interval> run_of(const StoredArray& array, const Patch& patch);

/// The range of the array's row-major order from the patch's first element to its last.
Interval span_of(const StoredArray& array, const Patch& patch);

/// Copies Shares to and from contiguous host memory. All the functions here visit a share's
/// elements in the same order.
class Packer {
 public:
  explicit Packer(const Executor& executor) : executor_(executor) {}

  /// Calls `visit` for each run of consecutive elements.
  static void for_runs(const Share& share, const std::function<void(Interval)>& visit);

  /// Both return the number of elements copied.
  std::int64_t pack(const Share& share, void* to) { return move(share, to, true); }
  std::int64_t unpack(const Share& share, void* from) { return move(share, from, false); }

  /// If a share of one patch is already contiguous in host memory, returns its address. Otherwise
  /// returns null.
  void* in_place(const Share& share) const;

 private:
  std::int64_t move(const Share& share, void* host, bool packing);

  const Executor& executor_;
  Buffer staging_;
  std::int64_t staging_bytes_ = 0;
};

}  // namespace talweg::detail
