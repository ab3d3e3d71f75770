#pragma once

#include <algorithm>
#include <cstdint>

#include "core/executor.hpp"

namespace talweg::detail {

/// Maps a row-major index to a memory offset, for a tensor with any strides. A row is a slice along
/// axis 0, and a scalar has one row. The mapping costs integer divisions for each element, so
/// kernels that run in every step use a Sweep instead.
struct Strided {
  int rank = 0;
  std::int64_t row_size = 1;
  std::int64_t extents[max_rank] = {};
  std::int64_t strides[max_rank] = {};

  Strided(const Shape& shape, const Shape& steps) : rank(shape.rank()) {
    std::copy(shape.begin(), shape.end(), extents);
    std::copy(steps.begin(), steps.end(), strides);
    for (int axis = 1; axis < rank; ++axis) row_size *= shape[axis];
  }

  explicit Strided(const Tensor& tensor) : Strided(tensor.shape, tensor.strides) {}

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t offset(std::int64_t row, std::int64_t within) const {
    std::int64_t distance = row * strides[0];
    for (int axis = rank - 1; axis > 1; --axis) {
      distance += within % extents[axis] * strides[axis];
      within /= extents[axis];
    }
    return distance + within * strides[1];
  }

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t offset(std::int64_t index) const {
    return rank < 2 ? offset(index, 0) : offset(index / row_size, index % row_size);
  }
};

template <class T>
DevicePointer<T> elements_of(const Tensor& tensor) {
  return DevicePointer<T>(static_cast<T*>(tensor.data));
}

}  // namespace talweg::detail
