#pragma once

// SQP's passes over the entries. The model works in units of the entries' sizes, and is made of
// "columns": each function's gradient, and then each pair's s and y, all in those units.

#include "solvers/search/evaluation.hpp"
#include "solvers/search/outlook.hpp"

namespace talweg::detail {

class SqpKernels {
 public:
  static Vectors::Capacity capacity(int functions, int history);

  explicit SqpKernels(Vectors& vectors) : vectors_(vectors) {}

  /// Accepts the evaluated point, and measures the entries' sizes there. With a `slot`
  /// from 0 up, it keeps the step and the change of the Lagrangian's gradient there.
  void accept(const Evaluation& evaluation, const std::vector<double>& multipliers, int slot);

  /// Takes the products of all pairs of the first `count` columns.
  void measure_columns(int count);

  /// Finds d = −Σ weight·column, cut off at the bounds. Then takes its products with itself and the
  /// columns, and the products of all pairs of columns over the entries that are not cut off.
  void try_weights(const std::vector<double>& weights, int count);

  double direction_square() const { return vectors_.sum(0); }
  double along_direction(int column) const { return vectors_.sum(1 + column); }
  void read_products(double* matrix, std::size_t pitch) const;

  /// Makes the end of that same d the target of the line search.
  Outlook aim(const std::vector<double>& weights, int count,
              const std::vector<double>& multipliers);

  /// Sets Vector::evaluated to the point at that share of the way to the target.
  void move(double step);

 private:
  Vectors& vectors_;
  int count_ = 0;
};

}  // namespace talweg::detail
