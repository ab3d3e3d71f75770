#pragma once

#include <cstdint>
#include <vector>

#include "kernels/exact_digits.hpp"
#include "kernels/partials.hpp"
#include "kernels/sweep.hpp"

namespace talweg::detail {

/// One element's contribution to `Width` sums of squares: sum k receives value[k]².
template <class T, int Width>
struct TermsToSquare {
  T value[Width];
};

enum class Summation {
  /// Each segment has a partial sum for each tile that it touches, and those are added in order.
  /// The result depends on the layout, but not on the number of threads.
  plain,
  /// The terms are added without rounding, so the result depends on nothing but their values.
  exact,
};

/// Where a kernel writes its sums: to `totals` if `exact` is set, and otherwise to `partials`.
struct SumsView {
  bool exact;
  DevicePointer<double> partials;  ///< sum k of (tile, segment) is at (tile + segment)·width + k
  DevicePointer<ExactSum> totals;  ///< sum k of an owner is at owner·width + k
};

/// Holds `width` sums of squares for each owner in a Sweep. kernels/sum_each.hpp computes them.
class Sums {
 public:
  Sums() = default;
  Sums(const Executor& executor, const Sweep& sweep, std::int64_t owners, int width,
       Summation summation = Summation::plain);

  /// For a kernel that uses no Sweep.
  Sums(const Executor& executor, std::vector<Partials::Group> groups, std::int64_t owners,
       int width, Summation summation);

  /// Sum `k` of an owner, after `wait`.
  double of(std::int64_t owner, int k = 0) const {
    return exact_ ? exactly(owner, k).rounded() : partials_.of(owner, k);
  }

  /// Sum `k` of an owner before rounding. It exists only with Summation::exact.
  const ExactSum& exactly(std::int64_t owner, int k = 0) const {
    return exact_totals_[owner * width_ + k];
  }

  bool is_nan(std::int64_t owner) const;

  /// Prepares the sums for a kernel, and returns the view that the kernel writes to.
  SumsView start();

  /// Queues what is left to do for each owner's first `count` sums, after the kernel.
  void request(int count);

  void wait();

 private:
  const Executor* executor_ = nullptr;
  int width_ = 0;
  bool exact_ = false;
  Partials partials_;
  Results<ExactSum> exact_totals_;
};

}  // namespace talweg::detail
