#pragma once

#include <cstdint>
#include <vector>

#include "kernels/sweep.hpp"

namespace talweg::detail {

/// One element's terms in `Width` sums.
template <int Width>
struct Terms {
  double value[Width];
};

/// A few sums over the elements of each owner in a Sweep, as kernels/sum_each.hpp computes them.
///
/// Each segment has a partial sum for each tile that it touches, and those are added in order. So
/// the result does not depend on the number of threads, and no atomics are needed.
class Sums {
 public:
  Sums() = default;
  Sums(const Executor& executor, const Sweep& sweep, std::int64_t owners, int width);

  /// Sum `k` of an owner.
  double of(std::int64_t owner, int k = 0) const {
    return totals_[static_cast<std::size_t>(owner * width_ + k)];
  }

  /// Where kernels put partial sums: those of (tile, segment) start at (tile + segment)·width.
  DevicePointer<double> partials() { return partials_.output(); }

  /// Waits for the kernel, and adds up its partial sums.
  void collect(const Sweep& sweep);

 private:
  int width_ = 0;
  Table<double> partials_;
  std::vector<double> totals_;
};

}  // namespace talweg::detail
