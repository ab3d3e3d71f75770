#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <type_traits>

namespace talweg {

/// The maximum number of axes of a tensor: seven for a parameter, and one more along which Talweg
/// stacks arrays.
inline constexpr int max_rank = 8;

/// One integer per axis: extents, strides or an offset.
///
/// Constructing a Shape never throws, so that a mistake on one rank cannot leave the other ranks
/// waiting. A Shape that was given too many axes is not `valid()`, and the call that receives the
/// Shape reports the error.
class Shape {
 public:
  /// No axes: the shape of a scalar.
  Shape() = default;

  /// From a list, as in `{nx, ny}`.
  Shape(std::initializer_list<std::int64_t> values) { assign(values.begin(), values.size()); }

  /// From any contiguous container of integers.
  template <class Container,
            class Integer = std::decay_t<decltype(*std::data(std::declval<const Container&>()))>,
            class = std::enable_if_t<std::is_integral_v<Integer> && !std::is_same_v<Integer, char>>>
  Shape(const Container& values) {
    assign(std::data(values), std::size(values));
  }

  /// From `rank` integers in memory.
  static Shape from(const std::int64_t* values, int rank) {
    Shape shape;
    if (rank < 0 || (rank > 0 && values == nullptr)) {
      shape.valid_ = false;
    } else {
      shape.assign(values, static_cast<std::size_t>(rank));
    }
    return shape;
  }

  /// `rank` copies of `value`.
  static Shape filled(int rank, std::int64_t value) {
    std::array<std::int64_t, max_rank> values{};
    values.fill(value);
    return from(values.data(), rank);
  }

  /// False if the Shape was made from more than `max_rank` axes, or from a null pointer.
  bool valid() const { return valid_; }

  /// The number of axes.
  int rank() const { return rank_; }

  /// The product of the entries: the number of elements.
  std::int64_t count() const {
    std::int64_t product = 1;
    for (const std::int64_t extent : *this) product *= extent;
    return product;
  }

  /// The entry for `axis`. There is no bounds check.
  std::int64_t& operator[](int axis) { return values_[static_cast<std::size_t>(axis)]; }

  /// The entry for `axis`, read-only. There is no bounds check.
  std::int64_t operator[](int axis) const { return values_[static_cast<std::size_t>(axis)]; }

  /// A pointer to the first entry.
  const std::int64_t* begin() const { return values_.data(); }

  /// A pointer one past the last entry.
  const std::int64_t* end() const { return values_.data() + rank_; }

  /// Whether two shapes have the same number of axes and the same entries.
  friend bool operator==(const Shape& a, const Shape& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

  /// Whether two shapes differ in their number of axes or in any entry.
  friend bool operator!=(const Shape& a, const Shape& b) { return !(a == b); }

 private:
  template <class Integer>
  void assign(const Integer* values, std::size_t count) {
    valid_ = count <= max_rank;
    rank_ = valid_ ? static_cast<int>(count) : 0;
    for (int axis = 0; axis < rank_; ++axis) {
      (*this)[axis] = static_cast<std::int64_t>(values[axis]);
    }
  }

  std::array<std::int64_t, max_rank> values_{};
  int rank_ = 0;
  bool valid_ = true;
};

}  // namespace talweg
