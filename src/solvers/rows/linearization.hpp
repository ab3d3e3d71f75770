#pragma once

#include "algebra/state_record.hpp"
#include "solvers/rows/packing.hpp"

namespace talweg::detail {

/// How damped least-squares problems with a Jacobian J are solved.
enum class Form {
  by_size,
  parameters,  ///< by factorising JᵀJ
  rows,        ///< by factorising JJᵀ
  cg,          ///< by conjugate gradients
};

/// The residuals r and the Jacobian J of all ranks at one point, with n columns.
///
/// To fill one, call `begin`, then `add` for each chunk of rows, and last `finish`. With
/// `keeps_rows` there is only one chunk, and `rows` may also be filled directly.
struct Linearization {
  Form form = Form::parameters;
  bool by_qr = false;
  bool keeps_rows = false;  ///< it must be set in any form but Form::parameters
  std::int64_t columns = 0;
  std::int64_t total_rows = 0, weighted_rows = 0;
  bool has_floats = false;
  double error = 0;  ///< about the relative error of a column, if it comes from differences

  /// In Form::parameters, the GramSum of the columns of [J r].
  MatrixBuffer square;

  /// This rank's rows of [J r]. In Form::rows, `finish` turns them into this rank's columns of all
  /// rows: every rank gets equally many, and those after r are zeros.
  MatrixBuffer rows;

  HostVector gradient;  ///< Jᵀr
  HostVector norms;     ///< of each column of [J r]

  void begin(RowWorkspace& space, Form new_form, bool with_qr, bool keep, std::int64_t width);
  void add(RowWorkspace& space, const BoundRows& bound, RowLoss loss);

  /// Collective. In Form::parameters with `keeps_rows`, it may be repeated with another `by_qr`.
  void finish(RowWorkspace& space);

  void note(const RowTotals& totals);

  /// The first column with a NaN or an Inf, where r is column n, or −1 if there is none.
  std::int64_t first_bad_column() const;

  /// False once a load on another number of ranks has dropped rows that its form needs.
  bool can_solve() const { return form == Form::parameters || keeps_rows; }

  /// Lists all of it for a checkpoint, under names that start with `prefix`.
  void declare(StateRecord& record, const std::string& prefix);
};

/// Throws an error that says where the rows hold a NaN or an Inf. If the residuals are finite,
/// `model` must have been made of those rows. Collective.
[[noreturn]] void refuse_nonfinite_rows(RowWorkspace& space, const BoundRows& rows,
                                        const RowTotals& totals, bool has_jacobian,
                                        const Linearization& model);

/// The caller's residuals at a trial point.
struct TrialRows {
  const BoundRows& rows;
  RowLoss loss;
};

/// Returns J·v, plus r if `has_residuals`, plus the residuals of `trial` if that is given. The
/// result covers this rank's rows, or in Form::rows all rows, and is valid until the next call.
/// Collective.
Matrix multiply_rows(RowWorkspace& space, const Linearization& model, const HostVector& v,
                     bool has_residuals, const TrialRows* trial = nullptr);

/// result ← Jᵀ·y over all ranks, where y has the rows that multiply_rows returns. Collective.
void multiply_columns(RowWorkspace& space, const Linearization& model, Matrix y,
                      HostVector& result);

}  // namespace talweg::detail
