#pragma once

#include <vector>

#include "checkpoint/contents.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// A bounded host buffer, which carries a region of a stored array to or from a rank's Holdings.
class Slab {
 public:
  Slab(const Executor& executor, const Contents& contents, std::int64_t limit);

  /// Calls `visit(region)` for regions that fit a slab and together make up `array`. They are the
  /// same on every rank.
  template <class Visit>
  void for_regions(const StoredArray& array, const Visit& visit) const {
    const std::int64_t capacity = length(host_) / size_of(array.type);
    const std::int64_t count = array.shape.count();
    for (std::int64_t begin = 0; begin < count; begin += capacity) {
      for (const Region& region :
           split_range(array.shape, begin, std::min(count, begin + capacity)))
        visit(region);
    }
  }

  void* data() { return host_.data(); }

  static std::int64_t bytes(const StoredArray& array, const Region& region) {
    return region.extents.count() * size_of(array.type);
  }

  /// Fills the slab with what this rank saves of the region, and zeros elsewhere.
  void take(const StoredArray& array, const Region& region);

  /// Copies what this rank holds of the region out of the slab.
  void give(const StoredArray& array, const Region& region);

  /// The slab's terms in the array's checksum.
  std::uint64_t checksum(const StoredArray& array, const Region& region) const;

 private:
  /// The slab, or its copy on a device.
  Tensor reachable(const StoredArray& array, const Region& region);
  void exchange(const StoredArray& array, const Region& region, bool taking);

  const Executor& executor_;
  std::vector<std::byte> host_;
  Buffer staging_;
};

}  // namespace talweg::detail
