#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "comm/comm.hpp"
#include "kernels/sums.hpp"

namespace talweg::detail {

/// An array of totals that first accumulate kernels' local Sums, and are then summed over ranks.
/// Both stages use the same kind of Summation, plain or exact.
class Totals {
 public:
  Totals() = default;

  Totals(std::int64_t count, Summation summation)
      : plain_(summation == Summation::plain ? count : 0),
        exact_(summation == Summation::exact ? count : 0) {}

  /// Sets the first `count` totals to 0, or all of them.
  void clear(std::int64_t count = std::numeric_limits<std::int64_t>::max()) {
    std::fill_n(plain_.begin(), std::min(count, length(plain_)), 0);
    std::fill_n(exact_.begin(), std::min(count, length(exact_)), ExactSum());
  }

  /// Adds sum `k` of `owner` in `sums` to the total with index `total`.
  void add(std::int64_t total, const Sums& sums, std::int64_t owner, int k = 0) {
    if (exact_.empty()) {
      plain_[total] += sums.of(owner, k);
    } else {
      exact_[total] += sums.exactly(owner, k);
    }
  }

  /// Makes the total NaN.
  void set_to_nan(std::int64_t total) {
    if (exact_.empty()) {
      plain_[total] = std::numeric_limits<double>::quiet_NaN();
    } else {
      ++exact_[total].digits[ExactSum::nans];
    }
  }

  /// Sums the totals over ranks, in one allreduce.
  void combine(const Comm& comm) { combine(comm, std::max(length(plain_), length(exact_))); }

  /// Does that for the first `count` totals.
  void combine(const Comm& comm, std::int64_t count) {
    if (comm.size() == 1) return;
    if (exact_.empty())
      return comm.all_reduce(plain_.data(), plain_.data(), count, ScalarType::float64, Reduce::sum);
    for (std::int64_t k = 0; k < count; ++k) exact_[k].carry();
    comm.all_reduce(exact_.data(), exact_.data(), count * ExactSum::size, ScalarType::int64,
                    Reduce::sum);
  }

  double operator[](std::int64_t total) const {
    return exact_.empty() ? plain_[total] : exact_[total].rounded();
  }

 private:
  std::vector<double> plain_;
  std::vector<ExactSum> exact_;
};

}  // namespace talweg::detail
