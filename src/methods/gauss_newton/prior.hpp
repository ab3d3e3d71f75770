#pragma once

#include "solvers/rows/packing.hpp"
#include "solvers/rows/unknowns.hpp"

namespace talweg::detail {

/// The rows (x − mean)/deviation that the parameters' priors add to a fit. No loss applies to them.
class Prior {
 public:
  static bool is_among(const BoundRows& rows);

  /// Copies the priors, so it must be made anew when those change.
  Prior(RowWorkspace& space, const BoundRows& callers);

  /// The caller's rows, and on rank 0 the prior's after them. The address never changes.
  const BoundRows& rows() const { return means_.empty() ? callers_ : all_; }

  /// Brings `rows()` up to date with the caller's arrays, and with the point.
  void move_to(const HostVector& point);

  /// Half the sum of the squares of the prior's rows.
  double objective(const HostVector& point) const;

  /// Adds those rows to totals that have been summed over the ranks.
  void add_to(RowTotals& totals, const HostVector& point) const;

 private:
  RowWorkspace& space_;
  const BoundRows& callers_;
  BoundRows all_;
  HostVector means_, slopes_, staged_;
  MatrixBuffer buffer_;
};

}  // namespace talweg::detail
