// With D(h) = (r(x + h·eᵢ) − r(x))/h, the estimate 2·D(h) − D(2h) of column i has an error of order
// h², and ‖D(h) − D(2h)‖ bounds that error and the noise. Both points lie on one side, so a bound
// is no obstacle.

#include "problem/jacobian_check.hpp"

#include <cmath>
#include <numeric>

#include "comm/agreement.hpp"
#include "kernels/copy.hpp"
#include "problem/callbacks.hpp"
#include "solvers/rows/packing.hpp"
#include "solvers/rows/unknowns.hpp"

namespace talweg::detail {
namespace {

class JacobianCheck {
 public:
  JacobianCheck(RowWorkspace& space, const BoundRows& rows, const std::function<void()>& evaluate,
                double precision)
      : space_(space),
        rows_(rows),
        unknowns_(space, rows),
        evaluate_(evaluate),
        precision_(std::max(precision, unknowns_.precision())) {
    unknowns_.read(start_);
    residuals_ = read_residuals();
  }

  /// The caller's function may overwrite the Jacobian, so all columns are read before it runs.
  void read_column(const RowParameter& parameter, std::int64_t entry) {
    HostVector& column = given_.emplace_back();
    if (rows_.count() == 0) return;
    Region region = whole(parameter.jacobian.shape);
    for (int axis = region.extents.rank() - 1; axis >= rows_.residuals.rank(); --axis) {
      region.offset[axis] = entry % region.extents[axis];
      entry /= std::exchange(region.extents[axis], 1);
    }
    column = to_host<double>(space_.executor, slice(parameter.jacobian, region));
  }

  /// Compares the column that was read as number `k`. Returns nothing if its bounds freeze it.
  std::optional<JacobianReport::Column> compare(std::int64_t k, std::int64_t i) {
    const Unknowns::Entry& entry = unknowns_[i];
    if (entry.lower == entry.upper) return std::nullopt;
    const double size = std::max(std::abs(start_[i]), entry.scale);
    double width = std::cbrt(precision_) * (size > 0 ? size : 1);
    JacobianReport::Column found = compare_at(given_[k], i, width);
    const double widest = size > 0 ? std::max(size / 20, std::cbrt(precision_)) : 1e15;
    for (int retry = 0; retry < 6 && found.verdict == TaylorVerdict::inconclusive; ++retry) {
      if (is_too_narrow_ && width >= widest) break;
      width = is_too_narrow_ ? std::min(retry < 3 ? 1e3 * width : 1e9 * width, widest)
                             : std::max(width / 100, 64 * precision_ * size);
      found = compare_at(given_[k], i, width);
    }
    // Both sides agree that the entry has no effect, however far it has moved.
    if (found.error == 0 && found.uncertainty == 0 && width >= widest)
      found.verdict = TaylorVerdict::passed;
    return found;
  }

  /// Puts the parameters back, and with them the residuals.
  void restore(bool evaluates) {
    unknowns_.write(start_);
    if (evaluates) call_user(space_.executor, space_.comm, evaluate_);
  }

 private:
  HostVector read_residuals() const {
    return rows_.count() > 0 ? to_host<double>(space_.executor, rows_.residuals) : HostVector();
  }

  /// Returns D(h), and rounds h to a move that the entry can make.
  HostVector quotient(std::int64_t i, double& h) {
    HostVector point = start_;
    point[i] = unknowns_[i].nearest(start_[i] + h);
    h = point[i] - start_[i];
    unknowns_.write(point);
    call_user(space_.executor, space_.comm, evaluate_);
    HostVector changes = read_residuals();
    collectively(space_.comm, [&] {
      if (changes.size() != residuals_.size())
        fail(ErrorCode::invalid_argument, "the number of rows has changed during the check");
    });
    for (std::size_t r = 0; r < changes.size(); ++r) changes[r] = (changes[r] - residuals_[r]) / h;
    return changes;
  }

  JacobianReport::Column compare_at(const HostVector& given, std::int64_t i, double width) {
    const double up = unknowns_[i].upper - start_[i];
    const double down = start_[i] - unknowns_[i].lower;
    double h =
        up >= std::min(2 * width, down) ? std::min(width, up / 2) : -std::min(width, down / 2);
    double far = 2 * h;
    const HostVector near_quotient = quotient(i, h);
    const HostVector far_quotient = quotient(i, far);
    enum { of_given, of_measured, of_error, of_doubt, of_residuals };
    HostVector squares(5);
    JacobianReport::Column found{rows_.column_name(i)};
    double worst = -1;
    const HostVector weights =
        rows_.weights ? to_host<double>(space_.executor, rows_.weights) : HostVector();
    for (std::int64_t r = 0; r < length(given); ++r) {
      const std::int64_t sample = rows_.is_complex() ? r / 2 : r;
      const double weight = weights.empty() ? 1 : weights[sample];
      if (weight == 0) continue;
      const double doubt = (near_quotient[r] - far_quotient[r]) * h / (far - h);
      const double measured = near_quotient[r] + doubt;
      const double terms[] = {given[r], measured, given[r] - measured, doubt, residuals_[r]};
      for (int k = 0; k < 5; ++k) squares[k] += weight * terms[k] * terms[k];
      if (const double miss = weight * terms[of_error] * terms[of_error]; miss > worst) {
        worst = miss;
        found.row = sample;
        found.given = given[r];
        found.measured = measured;
      }
    }
    share_worst_row(found, worst);
    space_.comm.all_reduce(squares, Reduce::sum);
    const double size = std::sqrt(std::max(squares[of_given], squares[of_measured]));
    is_too_narrow_ = true;
    if (size == 0) return found;
    const double rounding = 4 * precision_ * std::sqrt(squares[of_residuals]) / std::abs(h) / size;
    // Differences that are wider than a feature are small, and so is their doubt beside the column.
    const double doubt =
        squares[of_doubt] == 0 ? 0 : std::sqrt(squares[of_doubt] / squares[of_measured]);
    found.error = std::sqrt(squares[of_error]) / size;
    found.uncertainty = doubt + rounding + 100 * precision_;
    is_too_narrow_ =
        squares[of_measured] == 0 || std::sqrt(squares[of_doubt]) <= 30 * rounding * size;
    if (found.error > 10 * found.uncertainty && rounding < 1e-2) {
      found.verdict = TaylorVerdict::failed;
    } else if (found.uncertainty <= 1e-2 && found.error <= 3e-3) {
      found.verdict = TaylorVerdict::passed;
    }
    return found;
  }

  void share_worst_row(JacobianReport::Column& found, double own_worst) const {
    const Comm& comm = space_.comm;
    const bool has_it = own_worst == comm.all_reduced(own_worst, Reduce::max);
    found.rank = comm.all_reduced(has_it ? comm.rank() : comm.size(), Reduce::min);
    comm.broadcast(&found.row, sizeof found.row, found.rank);
    comm.broadcast(&found.given, sizeof found.given, found.rank);
    comm.broadcast(&found.measured, sizeof found.measured, found.rank);
  }

  RowWorkspace& space_;
  const BoundRows& rows_;
  Unknowns unknowns_;
  const std::function<void()>& evaluate_;
  double precision_;
  HostVector start_, residuals_;
  std::vector<HostVector> given_;
  bool is_too_narrow_ = false;  ///< whether rounding has made the last comparison uncertain
};

}  // namespace

JacobianReport check_jacobian(const Executor& executor, const Comm& comm, const BoundRows& rows,
                              const std::function<void()>& fill_residuals, const Options& given) {
  RowWorkspace space(executor, comm, true, "check_jacobian");
  std::optional<JacobianCheckOptions> options;
  RowTotals totals;
  collectively(comm, [&] {
    options = read_options<JacobianCheckOptions>(given, "check_jacobian");
    if (!fill_residuals) fail(ErrorCode::invalid_argument, "check_jacobian needs a function");
    totals = add_up(space, rows, {}, true);
    check_finite(executor, rows, true);
  });
  totals.sum_over_ranks(comm);
  const double precision = totals.with_floats > 0 ? std::numeric_limits<float>::epsilon() : 0;
  JacobianCheck check(space, rows, fill_residuals,
                      comm.all_reduced(std::max(precision, options->noise), Reduce::max));
  const std::int64_t most = comm.all_reduced(options->columns, Reduce::max);
  std::vector<std::int64_t> chosen;
  std::int64_t first = 0;
  for (const RowParameter& parameter : rows.parameters) {
    const std::int64_t size = parameter.values.size();
    const std::int64_t count = std::min(size, most);
    for (std::int64_t k = 0; k < count; ++k) {
      const std::int64_t entry = k * (size - 1) / std::max<std::int64_t>(count - 1, 1);
      check.read_column(parameter, entry);
      chosen.push_back(first + entry);
    }
    first += size;
  }

  JacobianReport report;
  try {
    for (std::int64_t k = 0; k < length(chosen); ++k) {
      if (const auto column = check.compare(k, chosen[k])) report.columns.push_back(*column);
    }
  } catch (const Error&) {
    check.restore(false);
    throw;
  }
  check.restore(true);
  const auto any_is = [&](TaylorVerdict verdict) {
    return std::any_of(report.columns.begin(), report.columns.end(),
                       [&](const JacobianReport::Column& one) { return one.verdict == verdict; });
  };
  report.passed = any_is(TaylorVerdict::passed) && !any_is(TaylorVerdict::failed) &&
                  !any_is(TaylorVerdict::inconclusive);
  if (report.passed) report.verdict = TaylorVerdict::passed;
  if (any_is(TaylorVerdict::failed)) report.verdict = TaylorVerdict::failed;
  return report;
}

}  // namespace talweg::detail
