#include "solvers/rows/packing.hpp"

#include <cstring>

#include "core/errors.hpp"
#include "dense/loops.hpp"
#include "kernels/strided.hpp"

namespace talweg::detail {
namespace {

/// Where each row starts in one of the caller's arrays, whose first `axes` axes count the rows.
struct RowStarts {
  int complex = 0;  ///< 1 if each sample has two rows
  Index sample_stride = 0, part_stride = 0;

  RowStarts(const Tensor& array, int axes, bool is_complex)
      : complex(is_complex ? 1 : 0),
        sample_stride(array.strides[0]),
        part_stride(axes == 2 ? array.strides[1] : 0) {}

  KOKKOS_FORCEINLINE_FUNCTION Index operator()(Index row) const {
    return (row >> complex) * sample_stride + (row & complex) * part_stride;
  }
};

/// One number for each row. It is 1 if the caller has bound no array.
struct RowNumbers {
  const void* data;
  bool is_float;
  RowStarts starts;

  RowNumbers(const Tensor& array, bool is_complex)
      : data(array.data),
        is_float(array.type == ScalarType::float32),
        starts(array, array.rank(), is_complex) {}

  KOKKOS_FORCEINLINE_FUNCTION double operator()(Index row) const {
    if (data == nullptr) return 1;
    return is_float ? static_cast<const float*>(data)[starts(row)]
                    : static_cast<const double*>(data)[starts(row)];
  }
};

struct PackedResidual {
  double value;
  double slope;  ///< its derivative by the caller's residual
};

struct ResidualReader {
  RowNumbers residuals, weights;
  RowLoss loss;

  ResidualReader(const BoundRows& rows, RowLoss row_loss)
      : residuals(rows.residuals, rows.is_complex()),
        weights(rows.weights, rows.is_complex()),
        loss(row_loss) {}

  KOKKOS_FORCEINLINE_FUNCTION PackedResidual operator()(Index row) const {
    const double root = sqrt(weights(row));
    if (root == 0) return {0, 0};
    const double r = root * residuals(row);
    const double size = fabs(r) / loss.scale;
    const bool is_huber = loss.kind == RowLoss::Kind::huber;
    if (loss.kind == RowLoss::Kind::squares || size <= (is_huber ? 1 : 1e-8)) return {r, root};
    // In units of the scale, `twice` is 2ρ, and `pull` is the derivative of ρ.
    const double z = size * size;
    double twice = 2 * size - 1;
    double pull = 1;
    if (loss.kind == RowLoss::Kind::cauchy) {
      twice = log1p(z);
      pull = size / (1 + z);
    } else if (loss.kind == RowLoss::Kind::soft_l1) {
      twice = 2 * z / (sqrt(1 + z) + 1);
      pull = size / sqrt(1 + z);
    } else if (loss.kind == RowLoss::Kind::arctan) {
      twice = atan(z) + 0 * size;  // an infinite residual stays a failure
      pull = size / (1 + z * z);
    }
    const double packed = sqrt(twice);
    return {sign(r) * loss.scale * packed, root * pull / packed};
  }
};

enum Total { of_objective, of_weight, of_weighted_rows, of_bad_weights, total_count };

const double* add_up_stretch(Worker& worker, ResidualReader read, Index first, Index count) {
  const Worker::Frame frame(worker);
  const Numbers totals = worker.numbers(read.weights.data != nullptr ? total_count : 1);
  sum(
      worker, totals, {totals.count, 1, count}, KOKKOS_LAMBDA(Index total, Index, Index i) {
        if (total == of_objective) return square(read(first + i).value) / 2;
        const double weight = read.weights(first + i);
        if (total == of_weight) return weight;
        const bool is_valid = weight >= 0 && weight <= 1e300;
        return (total == of_weighted_rows ? weight > 0 : !is_valid) ? 1.0 : 0.0;
      });
  return worker.read(totals);
}

/// Packs one parameter's Jacobian into the columns of `to` from `column` on.
template <class T>
void pack_jacobian(Worker& worker, Matrix to, Index column, const Tensor& jacobian, int row_axes,
                   Index first, Matrix factors) {
  const RowStarts starts(jacobian, row_axes, row_axes == 2);
  const int axes = jacobian.rank() - row_axes;
  const Shape shape = Shape::from(jacobian.shape.begin() + row_axes, axes);
  const Shape strides = Shape::from(jacobian.strides.begin() + row_axes, axes);
  const auto from = elements_of<const T>(jacobian);
  if (is_row_major(Tensor(static_cast<const T*>(jacobian.data), shape, strides, jacobian.memory))) {
    each(
        worker, {1, to.rows, shape.count()}, KOKKOS_LAMBDA(Index, Index r, Index c) {
          const double entry = from[starts(first + r) + c];
          to(0, r, column + c) = factors(0, r) == 0 ? 0 : factors(0, r) * entry;
        });
    return;
  }
  // In any other layout, the rows probably vary fastest.
  const Strided layout(shape, strides);
  each(
      worker, {1, shape.count(), to.rows}, KOKKOS_LAMBDA(Index, Index c, Index r) {
        const double entry = from[starts(first + r) + layout.offset(c)];
        to(0, r, column + c) = factors(0, r) == 0 ? 0 : factors(0, r) * entry;
      });
}

/// Turns a parameter's columns into those of its logarithms.
void scale_columns(Worker& worker, Matrix to, Index column, const RowParameter& parameter) {
  const RealElements values(parameter.exponentials);
  const RealElements flags(parameter.log_flags, 1);
  each(
      worker, {1, to.rows, parameter.values.size()}, KOKKOS_LAMBDA(Index, Index r, Index c) {
        if (flags[c] != 0) to(0, r, column + c) *= values[c];
      });
}

/// How many of `rows` rows, from `first` on, are the caller's.
Index callers_rows(const BoundRows& bound, Index first, Index rows) {
  return std::clamp<Index>(bound.count() - first, 0, rows);
}

/// Packs those rows of `to` that are the prior's: the last column, or with `has_jacobian` all.
void pack_prior(Worker& worker, Matrix to, const BoundRows& rows, Index first, bool has_jacobian) {
  const Index before = callers_rows(rows, first, to.rows);
  if (before == to.rows) return;
  const auto numbers = elements_of<const double>(rows.prior);
  const Index count = rows.prior.shape[1];
  const Index offset = first + before - rows.count();
  each(
      worker, {1, to.rows - before, has_jacobian ? to.columns : 1},
      KOKKOS_LAMBDA(Index, Index r, Index from_last) {
        const Index c = to.columns - 1 - from_last;
        const Index own = offset + r;
        to(0, before + r, c) = from_last == 0 ? numbers[own] : c == own ? numbers[count + own] : 0;
      });
}

}  // namespace

void RowTotals::add(const RowTotals& other) {
  constexpr std::size_t count = sizeof(RowTotals) / sizeof(double);
  std::array<double, count> own{};
  std::array<double, count> more{};
  std::memcpy(own.data(), this, sizeof own);
  std::memcpy(more.data(), &other, sizeof more);
  for (std::size_t k = 0; k < count; ++k) own[k] += more[k];
  std::memcpy(static_cast<void*>(this), own.data(), sizeof own);
}

void RowTotals::sum_over_ranks(const Comm& comm) {
  comm.all_reduce(this, this, sizeof *this / sizeof(double), ScalarType::float64, Reduce::sum);
  if (rows == 0) fail(ErrorCode::invalid_argument, "there are no rows; bind the residuals first");
  if (weighted_rows == 0) fail(ErrorCode::invalid_argument, "every row has the weight 0");
  if (with_complex > 0 && with_real > 0)
    fail(ErrorCode::ranks_disagree, "some residuals are complex, and others are real");
  if (in_chunks > 0 && not_in_chunks > 0) {
    fail(ErrorCode::ranks_disagree,
         "some ranks have called add_rows, but others have bound rows and have not; a rank without "
         "rows must bind empty residuals");
  }
}

RowTotals add_up(RowWorkspace& space, const BoundRows& rows, RowLoss loss, bool needs_jacobian) {
  check_shapes(rows, needs_jacobian);
  RowTotals totals;
  if (rows.count() == 0) return totals;
  totals.rows = static_cast<double>(rows.count());
  (rows.is_complex() ? totals.with_complex : totals.with_real) = 1;
  bool has_floats = rows.residuals.type == ScalarType::float32;
  for (const RowParameter& parameter : rows.parameters)
    has_floats = has_floats || (needs_jacobian && parameter.jacobian.type == ScalarType::float32);
  totals.with_floats = has_floats ? 1 : 0;
  constexpr Index longest_stretch = 1 << 24;  // whose partial sums fit the worker's scratch
  for (Index first = 0; first < rows.count(); first += longest_stretch) {
    const double* sums = add_up_stretch(space.worker, {rows, loss}, first,
                                        std::min(longest_stretch, rows.count() - first));
    totals.objective += sums[of_objective];
    if (!rows.weights) continue;
    if (sums[of_bad_weights] > 0)
      fail(ErrorCode::invalid_argument, "the weights of the rows must be finite, and not negative");
    totals.weight += sums[of_weight];
    totals.weighted_rows += sums[of_weighted_rows];
  }
  if (!rows.weights) totals.weight = totals.weighted_rows = totals.rows;
  return totals;
}

Matrix pack_residuals(RowWorkspace& space, Matrix to, const BoundRows& rows, std::int64_t first,
                      RowLoss loss) {
  pack_prior(space.worker, to, rows, first, false);
  const Matrix factors =
      space.factors.resize(space.executor, 1, callers_rows(rows, first, to.rows));
  const ResidualReader read(rows, loss);
  each(
      space.worker, factors, KOKKOS_LAMBDA(Index, Index, Index r) {
        const PackedResidual packed = read(first + r);
        to(0, r, to.columns - 1) = packed.value;
        factors(0, r) = packed.slope;
      });
  return factors;
}

Matrix pack_rows(RowWorkspace& space, Matrix to, const BoundRows& rows, std::int64_t first,
                 RowLoss loss) {
  const Matrix factors = pack_residuals(space, to, rows, first, loss);
  pack_prior(space.worker, to, rows, first, true);
  to = to.band(0, factors.columns);
  Index column = 0;
  for (const RowParameter& parameter : rows.parameters) {
    if (to.rows * parameter.values.size() == 0) continue;
    with_real_type(parameter.jacobian.type, [&](auto zero) {
      pack_jacobian<decltype(zero)>(space.worker, to, column, parameter.jacobian,
                                    rows.residuals.rank(), first, factors);
    });
    if (parameter.exponentials) scale_columns(space.worker, to, column, parameter);
    column += parameter.values.size();
  }
  return factors;
}

}  // namespace talweg::detail
