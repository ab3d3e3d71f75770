#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace talweg::detail {

/// The shape of a batch: `count` matrices of equal size. It is also the index space of a loop.
struct Extent {
  std::int64_t count = 0, rows = 0, columns = 0;

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t size() const { return rows * columns; }
};

/// A view of `count` dense row-major matrices, `stride` elements apart. The elements may be in
/// device memory, so only kernels may read them.
template <class T>
struct Matrices : Extent {
  T* data = nullptr;
  std::int64_t stride = 0;
  bool transposed = false;  ///< applies only where the matrices are an operand of a product

  explicit operator bool() const { return data != nullptr; }

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(std::int64_t b, std::int64_t i = 0) const {
    return data[b * stride + i];
  }

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(std::int64_t b, std::int64_t r, std::int64_t c) const {
    return data[b * stride + r * columns + c];
  }

  /// Entry (r, c) of matrix b, or of its transpose if `transposed` is set.
  KOKKOS_FORCEINLINE_FUNCTION T operand(std::int64_t b, std::int64_t r, std::int64_t c) const {
    return transposed ? (*this)(b, c, r) : (*this)(b, r, c);
  }

  /// The inner dimension of a product whose left operand this is.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t depth() const { return transposed ? rows : columns; }

  T* at(std::int64_t b) const { return data + b * stride; }

  /// The same matrices, with `transposed` set to `transpose`.
  Matrices t(bool transpose = true) const { return {*this, data, stride, transpose}; }

  /// The same elements in another shape.
  Matrices as(std::int64_t new_rows, std::int64_t new_columns) const {
    return {{count, new_rows, new_columns}, data, stride};
  }

  /// The rows [first, end) of each matrix.
  Matrices band(std::int64_t first, std::int64_t end) const {
    return {{count, end - first, columns}, data + first * columns, stride};
  }

  Matrices row(std::int64_t r) const { return band(r, r + 1); }

  /// The matrices [first, first + how_many).
  Matrices part(std::int64_t first, std::int64_t how_many) const {
    return {{how_many, rows, columns}, data != nullptr ? at(first) : nullptr, stride};
  }
};

/// One number for each matrix.
using Numbers = Matrices<double>;

}  // namespace talweg::detail
