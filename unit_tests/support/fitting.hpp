#pragma once

#include <functional>

#include "support/field.hpp"

namespace test {

struct RowProblem {
  /// Returns one residual, and fills its derivatives, which start as zeros.
  std::function<double(const Values& x, std::int64_t row, Values& derivatives)> row;
  std::int64_t rows;
  Values start;
  Values lower{}, upper{}, weights{};  ///< may be empty

  double objective(const Values& x) const;
};

/// Rosenbrock's function as least squares, from its usual start. A last row holds a constant.
RowProblem valley_rows(std::int64_t size, double constant = 0);

/// 2·exp(−1.5·t) + 0.5, with noise of that size, fitted from (1, 1, 1).
RowProblem decay_rows(double noise, std::int64_t rows = 40);

/// A·x − b for random A and b, from 0.
RowProblem linear_rows(std::int64_t rows, std::int64_t columns, std::uint64_t seed = 1);

/// The residuals times `factor`, of unknowns that are each `units` times as large.
RowProblem rows_in_units(const RowProblem& problem, double factor, const Values& units);

/// A method that takes rows, on a problem whose unknowns are cut into the parameters "a" and "b".
/// The ranks get unequal shares of the rows, and rank 1 of more than two gets none.
class Fitting {
 public:
  struct Setup {
    std::string options{};
    bool alone = false;
    ScalarType type = ScalarType::float64;
    Layout layout = Layout::right;
    std::int64_t chunk = 0;  ///< if not 0, the rows go through add_rows, this many at a time
  };

  Fitting(RowProblem given, Setup setup);

  Values point() const;

  /// Binds and fills this rank's rows. A Jacobian that is not asked for is filled with NaN.
  void evaluate(bool with_jacobian);

  const talweg::StepReport& step();

  /// Until it ends, or has had that many steps in all.
  const talweg::StepReport& run(std::int64_t steps = 2000);

  RowProblem problem;
  Optimizer optimizer;
  std::vector<Field> values;
  talweg::StepReport report;
  std::int64_t jacobians = 0;  ///< that were asked for

 private:
  void bind_rows(std::int64_t first, std::int64_t end, const Values& x, bool with_jacobian);

  Setup setup_;
  std::vector<Field> bound_;  ///< the residuals, each parameter's Jacobian, and the weights
};

}  // namespace test
