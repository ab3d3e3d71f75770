#pragma once

// The caller's arrays of points: their shapes, their mistakes, and their moments.

#include <initializer_list>
#include <string_view>

#include "comm/comm.hpp"
#include "network/host_weights.hpp"
#include "network/job.hpp"

namespace talweg::detail {

/// An axis that follows that of the points.
struct PointAxis {
  using Stride = decltype(&PointArray::by_point);

  Stride stride;
  std::int64_t extent;
  std::string_view meaning;
};

/// Throws unless kernels can reach the array, and it has reals for so many points along those axes.
/// It may lack any axis of length 1, and need have no shape if there are no points.
PointArray point_array(const Executor& executor, const Tensor& array, std::string_view what,
                       std::int64_t points, std::initializer_list<PointAxis> axes,
                       bool may_be_integers = false);

/// Throws an error that names the first point with a NaN or an Inf, if there is one.
void refuse_nonfinite_points(const Executor& executor, const Tensor& array, std::string_view what);

/// The same for a target that is neither one of so many classes nor their probabilities.
void refuse_wrong_classes(const Executor& executor, const Tensor& targets, std::int64_t classes);

/// The mean and the deviation of each column of finite numbers, over all ranks, or over this one if
/// `comm` is null. A column that is constant gets its own size as its scale. Collective.
Units measure_units(const Executor& executor, const Comm* comm, const Tensor& array,
                    std::int64_t columns);

}  // namespace talweg::detail
