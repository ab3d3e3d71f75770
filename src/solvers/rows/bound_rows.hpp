#pragma once

// What the caller has bound for a method that takes the rows of a Jacobian.

#include <string_view>
#include <vector>

#include "algebra/batch.hpp"

namespace talweg::detail {

/// A replicated parameter. Its entries, in row-major order, are consecutive columns of the
/// Jacobian.
struct RowParameter {
  std::string_view name;
  Tensor values, jacobian;
  Tensor lower, upper, scales;  ///< empty unless the parameter has such an array
  Tensor state;                 ///< the first of its state arrays, if the method has any
  ParameterStep* step = nullptr;
  /// If the unknowns are logarithms, the caller's values, which multiply the Jacobian's columns.
  /// With `log_flags`, that holds only where a flag is not 0.
  Tensor exponentials{}, log_flags{};
  Tensor prior_mean{}, prior_deviation{};
};

/// This rank's rows. Residuals of shape (samples, 2) are complex: each sample then has a row for
/// its real part, and one for its imaginary part.
struct BoundRows {
  Tensor residuals, weights;
  std::vector<RowParameter> parameters;  ///< in the order of their names

  /// One rank may have a prior's rows after the caller's, one for each column. This array then has
  /// the shape (2, columns), and holds their residuals and the diagonal of their Jacobian.
  Tensor prior;

  std::int64_t count() const { return residuals ? residuals.size() : 0; }
  std::int64_t packed_count() const { return count() + (prior ? prior.shape[1] : 0); }
  bool is_complex() const { return residuals.rank() == 2; }
  std::int64_t columns() const;

  /// Names a column in a message, as in "rates[2]".
  std::string column_name(std::int64_t column) const;
};

/// The size of the Jacobian.
struct RowCounts {
  std::int64_t own = 0, total = 0, columns = 0;
};

/// Throws unless the shapes of the arrays fit each other. A rank without rows needs no arrays.
void check_shapes(const BoundRows& rows, bool needs_jacobian);

/// Throws an error that names the first row with a NaN or an Inf, if this rank has such a row. It
/// copies the rows to the host.
void check_finite(const Executor& executor, const BoundRows& rows, bool has_jacobian);

}  // namespace talweg::detail
