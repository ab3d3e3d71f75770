#pragma once

#include <cstdint>
#include <vector>

#include "kernels/exact_digits.hpp"
#include "kernels/sweep.hpp"

namespace talweg::detail {

/// The numbers whose squares one element adds to `Width` sums.
template <class T, int Width>
struct Roots {
  T value[Width];
};

enum class Summation {
  /// Each segment has a partial sum for each tile that it touches, and those are added in order.
  /// The result depends on the layout, but not on the number of threads.
  plain,
  /// Without rounding, so that the result depends on nothing but the terms.
  exact,
};

/// Where kernels put their sums: in one place or the other.
struct SumsView {
  bool exact;
  DevicePointer<double> partials;  ///< those of (tile, segment) start at (tile + segment)·width
  DevicePointer<ExactSum> totals;  ///< those of an owner start at owner·width
};

/// A few sums of squares over the elements of each owner in a Sweep, as kernels/sum_each.hpp
/// computes them.
class Sums {
 public:
  Sums() = default;
  Sums(const Executor& executor, const Sweep& sweep, std::int64_t owners, int width,
       Summation summation = Summation::plain);

  /// With room for that many sets of partial sums.
  Sums(const Executor& executor, std::int64_t partials, std::int64_t owners, int width,
       Summation summation);

  /// Sum `k` of an owner.
  double of(std::int64_t owner, int k = 0) const {
    return exact_ ? exactly(owner, k).rounded() : totals_[owner * width_ + k];
  }

  /// The same, under Summation::exact.
  const ExactSum& exactly(std::int64_t owner, int k = 0) const {
    return exact_totals_[owner * width_ + k];
  }

  bool is_nan(std::int64_t owner) const;

  /// Readies the sums for a kernel.
  SumsView start();

  /// Waits for the kernel, and adds up its partial sums.
  void collect(const Sweep& sweep);

  /// The same, where all belong to owner 0.
  void collect();

 private:
  int width_ = 0;
  bool exact_ = false;
  Table<double> partials_;
  std::vector<double> totals_;
  Table<ExactSum> exact_totals_;
};

}  // namespace talweg::detail
