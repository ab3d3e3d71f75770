#pragma once

#include <cstddef>
#include <vector>

namespace talweg::detail {

/// Maximizes gᵀp − ½·pᵀ(A + D)p within a box that holds 0, where A is positive semidefinite and D
/// is a positive diagonal. It is an active-set method, whose Cholesky factor follows the free
/// entries: each one that joins or leaves costs a square of their number, and not a cube.
///
/// The order of all operations is fixed, so every rank gets the same bits. Only the constructor
/// allocates.
class BoxQuadratic {
 public:
  explicit BoxQuadratic(int capacity);

  /// The caller fills these for each entry. A held entry whose slope is within its `tolerance`
  /// stays held.
  std::vector<double> gradient, diagonal, lower, upper, tolerance;

  /// A has `count` rows, which are `pitch` numbers apart. The result is the first entries of
  /// `step`.
  void solve(const double* matrix, std::size_t pitch, int count, std::vector<double>& step);

 private:
  double* factor_row(std::size_t row) { return &factor_[row * gradient.size()]; }
  void substitute_forward(double* values, std::size_t count);
  void release(int entry);
  void hold(std::size_t place);
  bool move_free_entries(std::vector<double>& step);
  bool release_steepest(const std::vector<double>& step);

  const double* matrix_ = nullptr;
  std::size_t pitch_ = 0;
  int count_ = 0;
  std::vector<int> free_, candidates_;
  std::vector<char> is_free_;
  std::vector<double> factor_, slopes_, move_, cosines_, sines_;
};

}  // namespace talweg::detail
