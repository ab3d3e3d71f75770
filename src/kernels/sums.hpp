#pragma once

#include <cstdint>
#include <vector>

#include "kernels/exact_digits.hpp"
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

  /// For a kernel that uses no Sweep. Makes room for `partials` sets of `width` partial sums.
  Sums(const Executor& executor, std::int64_t partials, std::int64_t owners, int width,
       Summation summation);

  /// Sum `k` of an owner.
  double of(std::int64_t owner, int k = 0) const {
    return exact_ ? exactly(owner, k).rounded() : totals_[owner * width_ + k];
  }

  /// Sum `k` of an owner before rounding. It exists only with Summation::exact.
  const ExactSum& exactly(std::int64_t owner, int k = 0) const {
    return exact_totals_[owner * width_ + k];
  }

  bool is_nan(std::int64_t owner) const;

  /// Prepares the sums for a kernel, and returns the view that the kernel writes to.
  SumsView start();

  /// Waits for the kernel, and adds up its partial sums.
  void collect(const Sweep& sweep);

  /// Like collect(sweep), for a kernel whose partial sums all belong to owner 0.
  void collect();

 private:
  int width_ = 0;
  bool exact_ = false;
  Table<double> partials_;
  std::vector<double> totals_;
  Table<ExactSum> exact_totals_;
};

}  // namespace talweg::detail
