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

/// A real tensor's elements as doubles, by their row-major indices. Those of an empty Tensor all
/// read as `fallback`.
class RealElements {
 public:
  explicit RealElements(const Tensor& tensor, double fallback = 0)
      : layout_(tensor),
        data_(tensor.data),
        fallback_(fallback),
        is_float_(tensor.type == ScalarType::float32) {}

  KOKKOS_FORCEINLINE_FUNCTION double operator[](std::int64_t index) const {
    if (data_ == nullptr) return fallback_;
    const std::int64_t at = layout_.offset(index);
    return is_float_ ? static_cast<const float*>(data_)[at] : static_cast<const double*>(data_)[at];
  }

  KOKKOS_FORCEINLINE_FUNCTION void set(std::int64_t index, double value) const {
    const std::int64_t at = layout_.offset(index);
    if (is_float_) {
      static_cast<float*>(data_)[at] = static_cast<float>(value);
    } else {
      static_cast<double*>(data_)[at] = value;
    }
  }

  /// Whether `set` would leave the element as it is.
  KOKKOS_FORCEINLINE_FUNCTION bool holds(std::int64_t index, double value) const {
    const double own = (*this)[index];
    return is_float_ ? static_cast<float>(own) == static_cast<float>(value) : own == value;
  }

 private:
  Strided layout_;
  void* data_;
  double fallback_;
  bool is_float_;
};

}  // namespace talweg::detail
