#include "kernels/sums.hpp"

#include <algorithm>

namespace talweg::detail {

Sums::Sums(const Executor& executor, const Sweep& sweep, std::int64_t owners, int width)
    : width_(width),
      partials_(executor, "talweg::sums::partials",
                (sweep.tile_count() + sweep.segment_count()) * width),
      totals_(static_cast<std::size_t>(owners * width)) {}

void Sums::collect(const Sweep& sweep) {
  partials_.download();
  std::fill(totals_.begin(), totals_.end(), 0.0);
  for (std::int64_t s = 0; s < sweep.segment_count(); ++s) {
    double* total = totals_.data() + std::int64_t{sweep.segment(s).owner} * width_;
    const std::int64_t last_tile = (sweep.segment(s + 1).begin - 1) / tile_size;
    for (std::int64_t tile = sweep.segment(s).begin / tile_size; tile <= last_tile; ++tile) {
      for (int k = 0; k < width_; ++k) total[k] += partials_[(tile + s) * width_ + k];
    }
  }
}

}  // namespace talweg::detail
