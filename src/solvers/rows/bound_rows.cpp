#include "solvers/rows/bound_rows.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

void check_finite_rows(const Executor& executor, const Tensor& array, const std::string& what,
                       const std::vector<double>& weights) {
  const std::int64_t width = array.size() / array.shape[0];
  const std::int64_t at_once = divide_up(1 << 20, std::max<std::int64_t>(width, 1));
  for (std::int64_t first = 0; first < array.shape[0]; first += at_once) {
    Region region = whole(array.shape);
    region.offset[0] = first;
    region.extents[0] = std::min(at_once, array.shape[0] - first);
    const std::vector<double> entries = to_host<double>(executor, slice(array, region));
    for (std::int64_t i = 0; i < length(entries); ++i) {
      const std::int64_t row = first + i / width;
      if (std::isfinite(entries[i]) || (!weights.empty() && weights[row] == 0)) continue;
      fail(ErrorCode::nonfinite_gradient, "row ", row, " of ", what, " holds ",
           std::isnan(entries[i]) ? "NaN" : "Inf");
    }
  }
}

}  // namespace

std::int64_t BoundRows::columns() const {
  std::int64_t total = 0;
  for (const RowParameter& parameter : parameters) total += parameter.values.size();
  return total;
}

std::string BoundRows::column_name(std::int64_t column) const {
  auto parameter = parameters.begin();
  for (; column >= parameter->values.size(); ++parameter) column -= parameter->values.size();
  const Shape& shape = parameter->values.shape;
  std::string indices;
  for (int axis = shape.rank() - 1; axis >= 0; column /= shape[axis--])
    indices = concat(axis == 0 ? "[" : ", ", column % shape[axis], indices);
  return concat(parameter->name, indices, indices.empty() ? "" : "]");
}

void check_shapes(const BoundRows& rows, bool needs_jacobian) {
  const std::int64_t samples = rows.residuals ? rows.residuals.shape[0] : 0;
  if (rows.weights && rows.weights.size() != samples) {
    fail(ErrorCode::invalid_argument, "there are ", samples, " residuals, but ",
         rows.weights.size(), " weights for the rows");
  }
  if (!needs_jacobian) return;
  for (const auto& parameter : rows.parameters) {
    const Tensor& jacobian = parameter.jacobian;
    const std::string_view name = parameter.name;
    if (samples * parameter.values.size() == 0 && (!jacobian || jacobian.size() == 0)) continue;
    if (!rows.residuals)
      fail(ErrorCode::invalid_argument, quote(name), " has a Jacobian, but no residuals are bound");
    if (!jacobian) {
      fail(ErrorCode::invalid_argument, "parameter ", quote(name),
           " has no Jacobian; every parameter needs one, of zeros if no row depends on it");
    }
    const Shape& first = rows.residuals.shape;
    const Shape& rest = parameter.values.shape;
    const auto* middle = jacobian.shape.begin() + first.rank();
    if (jacobian.rank() != first.rank() + rest.rank() ||
        !std::equal(first.begin(), first.end(), jacobian.shape.begin()) ||
        !std::equal(rest.begin(), rest.end(), middle)) {
      fail(ErrorCode::invalid_argument, "the Jacobian of ", quote(name), " is ", jacobian.shape,
           "; it must have the shape of the residuals, ", first,
           ", followed by that of the parameter, ", rest);
    }
  }
}

void check_finite(const Executor& executor, const BoundRows& rows, bool has_jacobian) {
  if (rows.count() == 0) return;
  const auto weights =
      rows.weights ? to_host<double>(executor, rows.weights) : std::vector<double>();
  check_finite_rows(executor, rows.residuals, "the residuals", weights);
  for (const RowParameter& parameter : rows.parameters) {
    if (!has_jacobian || !parameter.jacobian) continue;
    check_finite_rows(executor, parameter.jacobian,
                      concat("the Jacobian of ", quote(parameter.name)), weights);
  }
}

}  // namespace talweg::detail
