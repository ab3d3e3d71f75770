#pragma once

// What Talweg says of a fit and of its Jacobian. See docs/least-squares.md.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <talweg/taylor.hpp>

namespace talweg {

/// How well the data determine the parameters, from s²·(JᵀJ)⁻¹ at the last accepted point. Every
/// rank gets the same.
struct Uncertainty {
  /// For each parameter, its entries' in row-major order. One is 0 if a bound holds the entry, and
  /// infinite if the data do not determine it.
  std::map<std::string, std::vector<double>> standard_errors;

  /// The row-major matrix for all entries, with the parameters in the order of Optimizer::names. A
  /// covariance with an undetermined entry is NaN.
  std::vector<double> covariance;

  double variance = 0;                  ///< s²: the sum of squares over the degrees of freedom
  std::int64_t degrees_of_freedom = 0;  ///< the rows, less the directions that the fit has used
  std::vector<std::string>
      undetermined;                    ///< the entries that can change and leave the fit as it is
  std::vector<std::string> at_bounds;  ///< the entries that bounds hold

  /// Says in words how far the standard errors can be trusted.
  std::string text() const;
};

/// The result of comparing a Jacobian with differences of the residuals.
struct JacobianReport {
  /// One entry's derivatives.
  struct Column {
    std::string name;                                     ///< such as "rates[2]"
    TaylorVerdict verdict = TaylorVerdict::inconclusive;  ///< the conclusion for this column
    double error = 0;        ///< the norm of the difference, over that of the larger column
    double uncertainty = 0;  ///< how much of that the differences themselves may be off
    int rank = 0;            ///< the rank that has the row which differs most
    std::int64_t row = 0;    ///< that row, counted from 0 on its rank
    double given = 0;        ///< the caller's derivative in that row
    double measured = 0;     ///< the derivative from differences there
  };

  std::vector<Column> columns;                          ///< those that were checked
  TaylorVerdict verdict = TaylorVerdict::inconclusive;  ///< it has passed only if every column has
  bool passed = false;  ///< whether `verdict` is TaylorVerdict::passed

  /// The verdict in words, with a line for each column that has not passed.
  std::string text() const;
};

}  // namespace talweg
