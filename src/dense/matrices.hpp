#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdint>

namespace talweg::detail {

/// The index space of a loop over equal matrices.
struct Extent {
  std::int64_t count = 0, rows = 0, columns = 0;

  KOKKOS_FORCEINLINE_FUNCTION std::int64_t size() const { return rows * columns; }
};

/// `count` dense row-major matrices, `stride` elements apart. Only kernels read the elements.
template <class T>
struct Matrices : Extent {
  T* data = nullptr;
  std::int64_t stride = 0;
  bool transposed = false;  ///< as an operand of a product; nothing else looks at it

  explicit operator bool() const { return data != nullptr; }

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(std::int64_t b, std::int64_t i = 0) const {
    return data[b * stride + i];
  }

  KOKKOS_FORCEINLINE_FUNCTION T& operator()(std::int64_t b, std::int64_t r, std::int64_t c) const {
    return data[b * stride + r * columns + c];
  }

  /// Entry (r, c) of the operand, whether or not it is transposed.
  KOKKOS_FORCEINLINE_FUNCTION T operand(std::int64_t b, std::int64_t r, std::int64_t c) const {
    return transposed ? (*this)(b, c, r) : (*this)(b, r, c);
  }

  /// The length of the sums in a product that has this on the left.
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t depth() const { return transposed ? rows : columns; }

  T* at(std::int64_t b) const { return data + b * stride; }

  Matrices t(bool transpose = true) const { return {*this, data, stride, transpose}; }

  /// The same elements in another shape.
  Matrices as(std::int64_t new_rows, std::int64_t new_columns) const {
    return {{count, new_rows, new_columns}, data, stride};
  }

  Matrices row(std::int64_t r) const { return {{count, 1, columns}, data + r * columns, stride}; }

  /// The matrices [first, first + how_many).
  Matrices part(std::int64_t first, std::int64_t how_many) const {
    return {{how_many, rows, columns}, data != nullptr ? at(first) : nullptr, stride};
  }
};

/// One number for each matrix.
using Numbers = Matrices<double>;

}  // namespace talweg::detail
