#pragma once

#include <cmath>
#include <vector>

#include "kernels/sums.hpp"
#include "methods/method.hpp"

namespace talweg::detail {

/// Whole-tensor norms for a Batch, from sums of squares that count each entry on one rank.
class Norms {
 public:
  Norms() = default;

  Norms(const Executor& executor, const Sweep& sweep, const Batch& batch, int width)
      : width_(width),
        counted_(batch.counted),
        local_(executor, sweep, length(batch.turns), width),
        totals_(batch.turns.size() * width) {}

  /// Whether this rank should sum over its pieces of `owner`.
  bool counts(std::int64_t owner) const { return counted_[owner]; }

  Sums& local() { return local_; }

  /// Adds up the ranks' sums. Collective.
  void combine(const Comm& comm) {
    for (std::int64_t i = 0; i < length(totals_); ++i) {
      totals_[i] = local_.of(i / width_, static_cast<int>(i % width_));
    }
    comm.all_reduce(totals_, Reduce::sum);
  }

  double of(std::int64_t owner, int k) const { return std::sqrt(totals_[owner * width_ + k]); }

 private:
  int width_ = 0;
  std::vector<bool> counted_;
  Sums local_;
  std::vector<double> totals_;
};

}  // namespace talweg::detail
