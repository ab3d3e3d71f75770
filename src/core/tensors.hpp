#pragma once

// Shapes, slices and checks of type-erased tensors. Nothing here reads an element.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <talweg/tensor.hpp>

namespace talweg::detail {

constexpr std::int64_t size_of(ScalarType type) {
  return type == ScalarType::float32 || type == ScalarType::int32 ? 4 : 8;
}

constexpr bool is_real(ScalarType type) {
  return type == ScalarType::float32 || type == ScalarType::float64;
}

constexpr std::int64_t divide_up(std::int64_t count, std::int64_t divisor) {
  return (count + divisor - 1) / divisor;
}

template <class Container>
std::int64_t length(const Container& container) {
  return static_cast<std::int64_t>(container.size());
}

/// Calls `function` with a zero of the C++ type that a real `type` names.
template <class Function>
decltype(auto) with_real_type(ScalarType type, Function&& function) {
  return type == ScalarType::float32 ? function(0.0F) : function(0.0);
}

/// Like with_real_type, but `type` may also be an integer type.
template <class Function>
decltype(auto) with_type(ScalarType type, Function&& function) {
  if (is_real(type)) return with_real_type(type, function);
  return type == ScalarType::int32 ? function(std::int32_t{}) : function(std::int64_t{});
}

/// Calls `function` with a zero of the unsigned integer type that has the same size as `type`.
template <class Function>
decltype(auto) with_word_type(ScalarType type, Function&& function) {
  return size_of(type) == 4 ? function(std::uint32_t{}) : function(std::uint64_t{});
}

/// `pointer`, moved on by `count` elements.
inline void* advance(void* pointer, ScalarType type, std::int64_t count) {
  return static_cast<std::byte*>(pointer) + count * size_of(type);
}

/// A rectangular part of an array.
struct Region {
  Shape offset;
  Shape extents;
};

/// The elements [begin, end) of an array, in row-major order.
struct Interval {
  std::int64_t begin, end;

  std::int64_t size() const { return end - begin; }
  bool operator==(const Interval& other) const { return begin == other.begin && end == other.end; }
};

/// The region that covers all of an array.
Region whole(const Shape& shape);

/// Splits the elements [begin, end) of a row-major array into rectangular regions, in order. Each
/// region is itself a run of consecutive elements. An array with d axes gives fewer than 2d
/// regions.
std::vector<Region> split_range(const Shape& shape, std::int64_t begin, std::int64_t end);

/// The part of `a` that is also in `b`. It may be empty.
Region intersect(const Region& a, const Region& b);

/// `region`, with its offset counted from `origin`.
Region relative_to(Region region, const Shape& origin);

/// The offset, in elements, of the element at `index` from the array's first element.
std::int64_t offset_of(const Shape& index, const Shape& strides);

Tensor slice(const Tensor& tensor, const Region& region);

/// A writable row-major tensor over memory that someone else owns.
Tensor dense_tensor(void* data, ScalarType type, const Shape& shape, Memory memory);

/// A region of an array, and a tensor of its elements.
struct Patch {
  Region region;
  Tensor data;
};

/// Views the buffer `data` as patches. The buffer holds, without gaps, the elements `interval` of
/// an array with the shape, type and kind of memory of `model`.
std::vector<Patch> dense_patches(const Tensor& model, Interval interval, void* data);

/// The shape without its axes of length 1, which leaves the elements in their order.
Shape squeezed(const Shape& shape);

/// The axes, from the longest stride to the shortest.
Shape axis_order(const Tensor& tensor);

/// The strides of a dense array whose axes, from the outermost to the innermost, are `order`.
Shape dense_strides(const Shape& shape, const Shape& order);

/// Whether the elements are consecutive in memory, in row-major order.
bool is_row_major(const Tensor& tensor);

/// Throws unless there are at most seven extents, none negative, whose product is addressable.
void check_shape(const Shape& shape, std::string_view what);

/// Throws unless `tensor` has a valid type, shape and strides and, if it has elements, an aligned
/// pointer that is not null. `what` names the tensor at the start of the message.
void check_tensor(const Tensor& tensor, std::string_view what);

/// Throws unless `tensor` is writable, and has no two elements at the same address.
void check_writable(const Tensor& tensor, std::string_view what);

/// Throws unless `tensor` has the shape and type of `model`.
void check_alike(const Tensor& tensor, std::string_view what, const Tensor& model,
                 std::string_view model_name);

}  // namespace talweg::detail
