#pragma once

// Reads the caller's rows, in any layout and type, and applies their weights and the loss.

#include "solvers/rows/bound_rows.hpp"
#include "solvers/rows/workspace.hpp"

namespace talweg::detail {

/// A row with the weight w and the residual r adds ρ(√w·r) to the objective. It is packed as the
/// residual ±√(2ρ) with that number's derivatives, so the rest of the code sees only plain squares.
struct RowLoss {
  enum class Kind { squares, huber, cauchy, soft_l1, arctan };
  Kind kind = Kind::squares;
  double scale = 1;
};

/// Sums over rows, and counts of ranks. All are doubles, so that one allreduce adds them up.
struct RowTotals {
  double objective = 0;
  double weight = 0;         ///< the sum of the rows' weights
  double weighted_rows = 0;  ///< the rows whose weight is not 0
  double rows = 0;
  double with_floats = 0, with_complex = 0, with_real = 0;
  double in_chunks = 0, not_in_chunks = 0;
  double with_other_count = 0;  ///< the ranks whose number of rows has changed

  void add(const RowTotals& other);

  /// Collective. Throws if no rank has a row, or if the ranks pass their rows in different ways.
  void sum_over_ranks(const Comm& comm);
};

/// This rank's totals. Throws if the arrays do not fit each other, or if a weight is not valid.
RowTotals add_up(RowWorkspace& space, const BoundRows& rows, RowLoss loss, bool needs_jacobian);

/// Packs `to.rows` residuals, from row `first` on, into the last column of `to`. Returns a row with
/// the factor that each one's derivatives need.
Matrix pack_residuals(RowWorkspace& space, Matrix to, const BoundRows& rows, std::int64_t first,
                      RowLoss loss);

/// The same, and it packs the Jacobian into the other columns, so that `to` is [J r].
Matrix pack_rows(RowWorkspace& space, Matrix to, const BoundRows& rows, std::int64_t first,
                 RowLoss loss);

}  // namespace talweg::detail
