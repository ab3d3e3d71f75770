#include "network/samples.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "core/errors.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {
namespace {

/// Calls `take(point, its numbers, how many)` on the host, which holds only a part at a time.
template <class Take>
void for_points(const Executor& executor, const Tensor& array, const Take& take) {
  if (array.size() == 0) return;
  const std::int64_t points = array.shape[0];
  const std::int64_t width = array.size() / points;
  const std::int64_t at_once = divide_up(1 << 20, width);
  for (Region part = whole(array.shape); part.offset[0] < points; part.offset[0] += at_once) {
    part.extents[0] = std::min(at_once, points - part.offset[0]);
    const std::vector<double> numbers = to_host<double>(executor, slice(array, part));
    for (std::int64_t k = 0; k < part.extents[0]; ++k)
      take(part.offset[0] + k, &numbers[k * width], width);
  }
}

}  // namespace

PointArray point_array(const Executor& executor, const Tensor& array, std::string_view what,
                       std::int64_t points, std::initializer_list<PointAxis> axes,
                       bool may_be_integers) {
  if (!array) fail(ErrorCode::invalid_argument, what, " is missing");
  executor.check_reachable(array, what);
  if (!may_be_integers && !is_real(array.type))
    fail(ErrorCode::invalid_argument, what, " is of ", array.type, ", not float32 or float64");
  PointArray found{array.data, array.type};
  bool fits = array.rank() > 0 && array.shape[0] == points;
  if (fits && points == 0) return found;
  int next = 1;
  for (const PointAxis& axis : axes) {
    if (next < array.rank() && array.shape[next] == axis.extent) {
      found.*axis.stride = array.strides[next++];
    } else {
      fits = fits && axis.extent == 1;
    }
  }
  if (!fits || next != array.rank()) {
    std::string meanings = "points";
    std::string extents = concat(points);
    for (const PointAxis& axis : axes) {
      meanings += concat(", ", axis.meaning);
      extents += concat("x", axis.extent);
    }
    fail(ErrorCode::invalid_argument, what, " is ", array.shape, ", but must be (", meanings,
         "), which here is ", extents);
  }
  found.by_point = array.strides[0];
  return found;
}

void refuse_nonfinite_points(const Executor& executor, const Tensor& array, std::string_view what) {
  for_points(executor, array, [&](std::int64_t point, const double* numbers, std::int64_t width) {
    for (std::int64_t k = 0; k < width; ++k) {
      if (std::isfinite(numbers[k])) continue;
      fail(ErrorCode::nonfinite_gradient, what, " holds ", std::isnan(numbers[k]) ? "NaN" : "Inf",
           " in entry ", k, " of point ", point, ", counted from 0; leave that point out");
    }
  });
}

void refuse_wrong_classes(const Executor& executor, const Tensor& targets, std::int64_t classes) {
  for_points(executor, targets, [&](std::int64_t point, const double* numbers, std::int64_t width) {
    const double least = *std::min_element(numbers, numbers + width);
    const double total = std::accumulate(numbers, numbers + width, 0.0);
    if (!is_real(targets.type)) {
      const std::int64_t last = std::max<std::int64_t>(classes - 1, 1);
      if (least >= 0 && total <= static_cast<double>(last)) return;
      fail(ErrorCode::invalid_argument, "point ", point, " has the class ", total,
           ", but classes count from 0 to ", last);
    }
    if (least >= 0 && (classes == 1 ? total <= 1 : std::abs(total - 1) <= probability_slack))
      return;
    fail(ErrorCode::invalid_argument, "the targets of point ", point,
         " are no probabilities; give ",
         "those of the classes, or the classes themselves as integers");
  });
}

/// The second pass takes the mean's rounding error out, so a constant column has no deviation.
Units measure_units(const Executor& executor, const Comm* comm, const Tensor& array,
                    std::int64_t columns) {
  Units units{std::vector<double>(columns), std::vector<double>(columns)};
  for (int pass = 0; pass < 2; ++pass) {
    std::vector<double> sums(2 * columns + 1);
    for_points(executor, array, [&](std::int64_t, const double* numbers, std::int64_t) {
      for (std::int64_t k = 0; k < columns; ++k) {
        const double deviation = numbers[k] - units.mean[k];
        sums[k] += deviation;
        sums[columns + k] += deviation * deviation;
      }
      sums.back() += 1;
    });
    if (comm != nullptr) comm->all_reduce(sums, Reduce::sum);
    if (sums.back() == 0)
      fail(ErrorCode::invalid_argument, "standardize needs at least one point, on some rank");
    for (std::int64_t k = 0; k < columns; ++k) {
      const double shift = sums[k] / sums.back();
      units.mean[k] += shift;
      units.scale[k] = std::sqrt(std::max(sums[columns + k] / sums.back() - shift * shift, 0.0));
    }
  }
  double rounding = array.type == ScalarType::float32 ? 4 * FLT_EPSILON : 64 * DBL_EPSILON;
  if (comm != nullptr) rounding = comm->all_reduced(array.size() > 0 ? rounding : 0, Reduce::max);
  for (std::int64_t k = 0; k < columns; ++k) {
    const double size = std::abs(units.mean[k]);
    if (!std::isfinite(units.scale[k]))
      fail(ErrorCode::invalid_argument, "standardize cannot square entry ", k, " of the points");
    if (units.scale[k] <= rounding * size) units.scale[k] = size >= DBL_MIN ? size : 1;
  }
  return units;
}

}  // namespace talweg::detail
