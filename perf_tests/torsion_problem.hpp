#pragma once

// The elastic-plastic torsion problem of examples/torsion.cpp, on one process and plain arrays.

#include <algorithm>
#include <vector>

#include "timing.hpp"

namespace perf {

class Torsion {
 public:
  explicit Torsion(std::int64_t side) : side_(side), spacing_(1 / static_cast<double>(side + 1)) {
    for (std::int64_t i = 1; i <= side; ++i) {
      for (std::int64_t j = 1; j <= side; ++j) {
        upper.push_back(spacing_ *
                        static_cast<double>(std::min({i, j, side + 1 - i, side + 1 - j})));
        lower.push_back(-upper.back());
      }
    }
  }

  std::int64_t size() const { return side_ * side_; }

  double evaluate(const double* v, double* gradient) {
    const double load = 5 * spacing_ * spacing_;
    double total = 0;
    ++evaluations;
    seconds += seconds_of([&] {
      apply_laplacian(v, gradient);
      for (std::int64_t k = 0; k < size(); ++k) {
        total += v[k] * (gradient[k] / 2 - load);
        gradient[k] -= load;
      }
    });
    return total;
  }

  void multiply(const double* direction, double* product) {
    ++products;
    seconds += seconds_of([&] { apply_laplacian(direction, product); });
  }

  std::vector<double> lower, upper;
  std::int64_t evaluations = 0, products = 0;
  double seconds = 0;  ///< spent in the two calls above

 private:
  void apply_laplacian(const double* v, double* result) const {
    for (std::int64_t i = 0, k = 0; i < side_; ++i) {
      for (std::int64_t j = 0; j < side_; ++j, ++k) {
        result[k] = 4 * v[k] - (i > 0 ? v[k - side_] : 0) - (i + 1 < side_ ? v[k + side_] : 0) -
                    (j > 0 ? v[k - 1] : 0) - (j + 1 < side_ ? v[k + 1] : 0);
      }
    }
  }

  std::int64_t side_;
  double spacing_;
};

/// Both solvers start from 0, and end once the projected gradient's norm is this share of the
/// first.
constexpr double gradient_share = 1e-6;

struct Solved {
  std::int64_t iterations;
  double objective;
  double seconds;  ///< of the whole solve
};

/// PETSc TAO's `bntr` with its default options, if the benchmark was built with PETSc.
Solved solve_with_tao(Torsion& problem);

}  // namespace perf
