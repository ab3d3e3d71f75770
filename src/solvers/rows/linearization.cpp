#include "solvers/rows/linearization.hpp"

#include <cmath>
#include <numeric>

#include "comm/agreement.hpp"
#include "dense/loops.hpp"
#include "solvers/rows/gram_sum.hpp"

namespace talweg::detail {
namespace {

/// The first column of [J r] that this rank has.
Index first_own_column(const RowWorkspace& space, const Linearization& model) {
  return model.form == Form::rows ? space.comm.rank() * model.rows.get().columns : 0;
}

/// Copies the rows into one block of `width` columns for each rank.
void cut_into_blocks(Worker& worker, Matrix blocks, Matrix own, Index ranks, Index width) {
  each(
      worker, {ranks, own.rows, width}, KOKKOS_LAMBDA(Index rank, Index r, Index c) {
        const Index column = rank * width + c;
        blocks(0, (rank * own.rows + r) * width + c) = column < own.columns ? own(0, r, column) : 0;
      });
}

/// Gives each rank its columns of all rows, through the host.
void trade_rows_for_columns(RowWorkspace& space, MatrixBuffer& rows) {
  const Comm& comm = space.comm;
  if (comm.size() == 1) return;
  const Matrix own = rows.get();
  const Index width = divide_up(own.columns, comm.size());
  Offsets sent{0};
  Offsets received{0};
  for (const Index count : comm.all_gathered({own.rows})) {
    sent.push_back(sent.back() + own.rows * width);
    received.push_back(received.back() + count * width);
  }
  collectively(comm, [&] {
    const Matrix blocks = space.panel.resize(space.executor, 1, sent.back());
    if (own.rows > 0) cut_into_blocks(space.worker, blocks, own, comm.size(), width);
    space.download(space.staging, blocks);
    space.padded.resize(std::max(length(space.padded), received.back()));
    rows.resize(space.executor, received.back() / width, width);
  });
  comm.all_to_all(space.staging.data(), sent, space.padded.data(), received, ScalarType::float64);
  space.executor.upload(rows.get().data, space.padded.data(), 8 * received.back());
  space.executor.fence();
}

/// Adds up a row that has an entry for each of this rank's columns, over all ranks.
void sum_columns_over_ranks(RowWorkspace& space, const Linearization& model, Matrix own,
                            HostVector& result, Index count) {
  space.download(space.staging, own);
  result.assign(count, 0);
  const Index first = first_own_column(space, model);
  for (Index c = first; c < std::min(first + own.columns, count); ++c)
    result[c] = space.staging[c - first];
  space.comm.all_reduce(result, Reduce::sum);
}

void measure_rows(RowWorkspace& space, Linearization& model) {
  const Matrix rows = model.rows.get();
  const Matrix squares = space.vector.resize(space.executor, 1, rows.columns);
  // Each index takes a few neighbouring columns, so that a host thread uses whole cache lines.
  constexpr Index group = 16;
  each(
      space.worker, {1, 1, divide_up(rows.columns, group)}, KOKKOS_LAMBDA(Index, Index, Index k) {
        const Index count = at_most(rows.columns - k * group, Index{group});
        double totals[group] = {};
        for (Index r = 0; r < rows.rows; ++r) {
          for (Index c = 0; c < count; ++c) totals[c] += square(rows(0, r, k * group + c));
        }
        for (Index c = 0; c < count; ++c) squares(0, k * group + c) = totals[c];
      });
  sum_columns_over_ranks(space, model, squares, model.norms, model.columns + 1);
  model.gradient.assign(model.columns, 0);
  multiply_columns(space, model, multiply_rows(space, model, model.gradient, true), model.gradient);
}

/// The squared norms are the diagonal of S, and the gradient is its last row.
void measure_square(RowWorkspace& space, Linearization& model) {
  const Matrix s = model.square.get();
  const Index n = model.columns;
  const Matrix found = space.vector.resize(space.executor, 2, n + 1);
  const bool by_qr = model.by_qr;
  each(
      space.worker, found, KOKKOS_LAMBDA(Index, Index which, Index c) {
        const Index r = which == 0 ? c : n;
        double entry = by_qr ? 0 : s(0, r, c);
        for (Index k = 0; by_qr && k <= c; ++k) entry += s(0, r, k) * s(0, c, k);
        found(0, which, c) = entry;
      });
  space.download(space.staging, found);
  const auto first = space.staging.begin();
  model.norms.assign(first, first + n + 1);
  model.gradient.assign(first + n + 1, first + 2 * n + 1);
}

}  // namespace

void Linearization::begin(RowWorkspace& space, Form new_form, bool with_qr, bool keep,
                          std::int64_t width) {
  form = new_form;
  by_qr = with_qr;
  keeps_rows = keep;
  columns = width;
  const Index side = form == Form::parameters ? columns + 1 : 0;
  set_to_zero(space.worker, square.resize(space.executor, side, side));
  rows.resize(space.executor, 0, columns + 1);
}

void Linearization::add(RowWorkspace& space, const BoundRows& bound, RowLoss loss) {
  if (keeps_rows) {
    pack_rows(space, rows.resize(space.executor, bound.packed_count(), columns + 1), bound, 0,
              loss);
    return;
  }
  const Index at_once = panel_length(space.executor, columns + 1, by_qr);
  for (Index first = 0; first < bound.packed_count(); first += at_once) {
    const Matrix panel = space.panel.resize(
        space.executor, std::min(at_once, bound.packed_count() - first), columns + 1);
    pack_rows(space, panel, bound, first, loss);
    GramSum{space, square.get(), by_qr}.add(panel.t());
  }
}

void Linearization::finish(RowWorkspace& space) {
  if (form == Form::parameters) {
    const GramSum sum{space, square.get(), by_qr};
    if (keeps_rows) {
      const Matrix own = rows.get();
      const Index at_once =
          by_qr ? panel_length(space.executor, columns + 1, by_qr) : Index{1} << 30;
      set_to_zero(space.worker, sum.square);
      for (Index first = 0; first < own.rows; first += at_once)
        sum.add(own.band(first, std::min(first + at_once, own.rows)).t());
    }
    sum.combine();
    measure_square(space, *this);
  } else {
    if (form == Form::rows) trade_rows_for_columns(space, rows);
    measure_rows(space, *this);
  }
  for (double& norm : norms) norm = std::sqrt(norm);
}

void Linearization::note(const RowTotals& totals) {
  total_rows = static_cast<std::int64_t>(totals.rows);
  weighted_rows = static_cast<std::int64_t>(totals.weighted_rows);
  has_floats = totals.with_floats > 0;
}

std::int64_t Linearization::first_bad_column() const {
  const auto bad =
      std::find_if(norms.begin(), norms.end(), [](double norm) { return !std::isfinite(norm); });
  return bad == norms.end() ? -1 : bad - norms.begin();
}

void Linearization::declare(StateRecord& record, const std::string& prefix) {
  record.add(prefix + "form", form, static_cast<int>(Form::cg));
  record.add(prefix + "by_qr", by_qr);
  record.add(prefix + "keeps_rows", keeps_rows);
  record.add(prefix + "columns", columns);
  record.add(prefix + "total_rows", total_rows);
  record.add(prefix + "weighted_rows", weighted_rows);
  record.add(prefix + "has_floats", has_floats);
  record.add(prefix + "error", error);
  record.add_varying(prefix + "gradient", gradient);
  record.add_varying(prefix + "norms", norms);
  record.varying.push_back({prefix + "square", square.as_vector(), StateRecord::Copies::alike,
                            [this](const Tensor& loaded) { square.adopt(loaded, columns + 1); }});
  record.varying.push_back(
      {prefix + "rows", rows.as_vector(), StateRecord::Copies::by_rank, [this](const Tensor& own) {
         keeps_rows = keeps_rows && own;
         const bool has_all_rows = form == Form::rows && total_rows > 0;
         rows.adopt(own, has_all_rows ? own.size() / total_rows : columns + 1);
       }});
}

void refuse_nonfinite_rows(RowWorkspace& space, const BoundRows& rows, const RowTotals& totals,
                           bool has_jacobian, const Linearization& model) {
  const bool is_bound = totals.in_chunks == 0;
  if (is_bound) collectively(space.comm, [&] { check_finite(space.executor, rows, has_jacobian); });
  const Index column = std::isfinite(totals.objective) ? model.first_bad_column() : rows.columns();
  fail(ErrorCode::nonfinite_gradient, is_bound ? "" : "in some chunk, ",
       column < rows.columns() ? concat("the derivatives by ", quote(rows.column_name(column)))
                               : "the residuals",
       is_bound ? " are" : " hold NaN or Inf, or are", " so large that their squares overflow");
}

Matrix multiply_rows(RowWorkspace& space, const Linearization& model, const HostVector& v,
                     bool has_residuals, const TrialRows* trial) {
  const Matrix rows = model.rows.get();
  const Matrix y = space.image.resize(space.executor, 1, rows.rows);
  set_to_zero(space.worker, y);
  if (trial != nullptr) {
    Index first = 0;
    if (model.form == Form::rows) {
      const auto counts = space.comm.all_gathered({trial->rows.packed_count()});
      first = std::accumulate(counts.begin(), counts.begin() + space.comm.rank(), Index{0});
    }
    const Matrix own = y.as(rows.rows, 1).band(first, first + trial->rows.packed_count());
    pack_residuals(space, own, trial->rows, 0, trial->loss);
  }
  if (rows.rows > 0) {
    const Index first = first_own_column(space, model);
    space.padded.assign(std::max(first + rows.columns, model.columns + 1), 0);
    std::copy(v.begin(), v.end(), space.padded.begin());
    space.padded[model.columns] = has_residuals ? 1 : 0;
    space.multiply_row(y, space.upload(space.vector, &space.padded[first], rows.columns), rows.t(),
                       1);
  }
  if (model.form == Form::rows) space.sum_over_ranks(y);
  return y;
}

void multiply_columns(RowWorkspace& space, const Linearization& model, Matrix y,
                      HostVector& result) {
  const Matrix rows = model.rows.get();
  const Matrix own = space.vector.resize(space.executor, 1, rows.columns);
  rows.rows > 0 ? space.multiply_row(own, y, rows) : set_to_zero(space.worker, own);
  sum_columns_over_ranks(space, model, own, result, model.columns);
}

}  // namespace talweg::detail
