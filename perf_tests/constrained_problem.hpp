#pragma once

#include <mpi.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

namespace perf {

/// A smooth fit within [−1, 1], spread over the ranks. With s = i/n, it minimizes the mean of
/// w·(x − t)² + x⁴/4, where the weights w range from 1 to 100 and the targets t leave the box in
/// places. Five means of x·cos(kπs) are prescribed, and five weighted means of x² are limited.
class ConstrainedFit {
 public:
  static constexpr int constraints = 10, equalities = 5;

  explicit ConstrainedFit(std::int64_t unknowns) : total(unknowns) {
    int rank = 0;
    int ranks = 1;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    first = total * rank / ranks;
    size = total * (rank + 1) / ranks - first;
    const double pi = std::acos(-1.0);
    for (std::int64_t i = first; i < first + size; ++i) {
      const double s = (static_cast<double>(i) + 0.5) / static_cast<double>(total);
      weights_.push_back(std::pow(10.0, 1 + std::sin(37 * s)));
      targets_.push_back(0.4 + 1.2 * std::sin(23 * s));
      for (int k = 0; k < constraints; ++k)
        factors_[k].push_back(k < equalities ? std::cos(k * pi * s)
                                             : 1 + std::sin((k + 2) * pi * s));
    }
    for (std::vector<double>& row : jacobian) row.resize(size);
  }

  /// Returns the objective. Sets `values`, which should be 0 for the equalities and at most 0 for
  /// the others, and this rank's part of all gradients. Collective.
  double evaluate(const double* x, double* gradient) {
    const double share = 1 / static_cast<double>(total);
    std::array<double, constraints + 1> sums{};
    for (std::int64_t i = 0; i < size; ++i) {
      const double miss = x[i] - targets_[i];
      sums.back() += weights_[i] * miss * miss + x[i] * x[i] * x[i] * x[i] / 4;
      gradient[i] = share * (2 * weights_[i] * miss + x[i] * x[i] * x[i]);
      for (int k = 0; k < constraints; ++k) {
        sums[k] += factors_[k][i] * (k < equalities ? x[i] : x[i] * x[i]);
        jacobian[k][i] = share * factors_[k][i] * (k < equalities ? 1 : 2 * x[i]);
      }
    }
    MPI_Allreduce(MPI_IN_PLACE, sums.data(), constraints + 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    double violation = 0;
    for (int k = 0; k < constraints; ++k) {
      values[k] = share * sums[k] - (k < equalities ? 0.1 : 0.3 + 0.02 * k);
      violation = std::fmax(violation, k < equalities ? std::abs(values[k]) : values[k]);
    }
    history.push_back({share * sums.back(), violation});
    return history.back().objective;
  }

  struct Evaluation {
    double objective, violation;
  };

  static constexpr double start = 0.5;
  std::int64_t total, first = 0, size = 0;
  std::array<double, constraints> values{};
  std::array<std::vector<double>, constraints> jacobian;
  std::vector<Evaluation> history;

 private:
  std::vector<double> weights_, targets_;
  std::array<std::vector<double>, constraints> factors_;
};

/// Runs PETSc TAO's `almm` on it. Returns the seconds that this took.
double solve_with_tao(ConstrainedFit& problem);

}  // namespace perf
