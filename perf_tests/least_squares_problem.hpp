#pragma once

// A mildly nonlinear fit with a dense Jacobian: r = z + sin(z)/4 − 1 with z = A·x, from x = 1.
// least_squares.py has the same kind for SciPy.

#include <chrono>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace perf {

struct DenseFit {
  static constexpr std::int64_t all_rows = 100000, unknowns = 500;

  std::int64_t rows;
  std::vector<double> matrix;  ///< this rank's rows of A
  double seconds = 0;          ///< that `evaluate` has taken

  /// The Jacobian may be null.
  void evaluate(const double* x, double* residuals, double* jacobian) {
    const auto start = std::chrono::steady_clock::now();
    for (std::int64_t r = 0; r < rows; ++r) {
      const double* row = &matrix[r * unknowns];
      const double z = std::inner_product(row, row + unknowns, x, 0.0);
      residuals[r] = z + std::sin(z) / 4 - 1;
      const double slope = 1 + std::cos(z) / 4;
      for (std::int64_t c = 0; jacobian != nullptr && c < unknowns; ++c)
        jacobian[r * unknowns + c] = slope * row[c];
    }
    seconds += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
};

/// Ceres's own seconds for an iteration, with Cholesky or QR, by Eigen or by LAPACK.
double ceres_seconds(DenseFit& problem, bool by_qr, bool by_lapack);

}  // namespace perf
