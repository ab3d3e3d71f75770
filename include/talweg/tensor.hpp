#pragma once

#include <cstdint>
#include <memory>
#include <type_traits>

#include <talweg/shape.hpp>

namespace talweg {

/// The type of a tensor's elements. Parameters are `float32` or `float64`.
enum class ScalarType : int {
  none = 0,     ///< the type of a Tensor that refers to no array
  float32 = 1,  ///< float
  float64 = 2,  ///< double
  int32 = 3,    ///< signed 32-bit integer, for ids, classes and extra checkpoint arrays
  int64 = 4,    ///< signed 64-bit integer, with the same uses as `int32`
};

/// Which processors can read an array.
enum class Memory : int {
  host = 1,    ///< only the host
  device = 2,  ///< only the GPU
  shared = 3,  ///< both, as with managed or pinned memory
};

/// The ScalarType of a C++ type.
template <class T>
constexpr ScalarType scalar_type_of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, float>) {
    return ScalarType::float32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return ScalarType::float64;
  } else {
    static_assert(std::is_integral_v<T> && std::is_signed_v<T> && sizeof(T) >= 4 && sizeof(T) <= 8,
                  "talweg: elements are float, double, or signed integers of 32 or 64 bits");
    return sizeof(T) == 4 ? ScalarType::int32 : ScalarType::int64;
  }
}

/// The strides of a dense array whose last axis varies fastest.
Shape row_major_strides(const Shape& shape);

/// Specialise this, with `static Tensor convert(const Array&)`, to pass Talweg your own array
/// type. <talweg/kokkos.hpp> does so for Kokkos::View.
template <class Array>
struct TensorAdapter {};

/// A reference to an array of any type, rank and layout. Any Kokkos::View converts implicitly to a
/// Tensor.
struct Tensor {
  void* data = nullptr;                ///< the element whose indices are all 0
  ScalarType type = ScalarType::none;  ///< the type of the elements
  Shape shape;                         ///< the extents
  Shape strides;                       ///< in elements; may be negative
  Memory memory = Memory::host;        ///< where the elements are
  bool writable = false;               ///< false for an array of const elements
  std::shared_ptr<const void> owner;   ///< keeps a managed View's allocation alive

  /// No array, as for a gradient that is absent.
  Tensor() = default;

  /// From a View, or another type that has a TensorAdapter.
  template <class Array, class = decltype(&TensorAdapter<Array>::convert)>
  Tensor(const Array& array) : Tensor(TensorAdapter<Array>::convert(array)) {}

  /// A dense row-major array that the caller keeps alive.
  template <class T>
  Tensor(T* first, const Shape& extents, Memory where = Memory::host)
      : Tensor(first, extents, row_major_strides(extents), where) {}

  /// A strided array that the caller keeps alive.
  template <class T>
  Tensor(T* first, const Shape& extents, const Shape& steps, Memory where)
      : data(const_cast<std::remove_const_t<T>*>(first)),
        type(scalar_type_of<T>()),
        shape(extents),
        strides(steps),
        memory(where),
        writable(!std::is_const_v<T>) {}

  /// Whether this refers to an array, which may be empty.
  explicit operator bool() const { return type != ScalarType::none; }

  /// The number of axes.
  int rank() const { return shape.rank(); }

  /// The number of elements.
  std::int64_t size() const { return shape.count(); }
};

}  // namespace talweg
