#include "core/tensors.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "core/errors.hpp"

namespace talweg {

Shape row_major_strides(const Shape& shape) {
  Shape strides = shape;
  std::uint64_t stride = 1;  // unsigned, because the shape has not been checked yet
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= static_cast<std::uint64_t>(shape[axis]);
  }
  return strides;
}

namespace detail {
namespace {

/// This limit leaves room in 64 bits to multiply a count by an element's size and by a few state
/// arrays.
constexpr std::int64_t most_elements = std::int64_t{1} << 56;

}  // namespace

Region whole(const Shape& shape) { return {Shape::filled(shape.rank(), 0), shape}; }

std::vector<Region> split_range(const Shape& shape, std::int64_t begin, std::int64_t end) {
  if (begin < end && end - begin == shape.count()) return {whole(shape)};
  const Shape strides = row_major_strides(shape);
  std::vector<Region> regions;
  while (begin < end) {
    // Find the outermost axis for which a whole slice starts at `begin` and fits in the range. Then
    // take as many consecutive slices along that axis as fit.
    int axis = 0;
    while (begin % strides[axis] != 0 || strides[axis] > end - begin) ++axis;
    Region region = whole(shape);
    for (int outer = 0; outer <= axis; ++outer) {
      region.offset[outer] = begin / strides[outer] % shape[outer];
      region.extents[outer] = 1;
    }
    region.extents[axis] =
        std::min((end - begin) / strides[axis], shape[axis] - region.offset[axis]);
    begin += region.extents.count();
    regions.push_back(region);
  }
  return regions;
}

Region intersect(const Region& a, const Region& b) {
  Region both = a;
  for (int axis = 0; axis < a.extents.rank(); ++axis) {
    both.offset[axis] = std::max(a.offset[axis], b.offset[axis]);
    const std::int64_t end =
        std::min(a.offset[axis] + a.extents[axis], b.offset[axis] + b.extents[axis]);
    both.extents[axis] = std::max<std::int64_t>(end - both.offset[axis], 0);
  }
  return both;
}

Region relative_to(Region region, const Shape& origin) {
  for (int axis = 0; axis < origin.rank(); ++axis) region.offset[axis] -= origin[axis];
  return region;
}

std::int64_t offset_of(const Shape& index, const Shape& strides) {
  return std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
}

Tensor slice(const Tensor& tensor, const Region& region) {
  Tensor part = tensor;
  part.shape = region.extents;
  if (part.size() > 0) {
    part.data = advance(tensor.data, tensor.type, offset_of(region.offset, tensor.strides));
  }
  return part;
}

Tensor dense_tensor(void* data, ScalarType type, const Shape& shape, Memory memory) {
  Tensor tensor;
  tensor.data = data;
  tensor.type = type;
  tensor.shape = shape;
  tensor.strides = row_major_strides(shape);
  tensor.memory = memory;
  tensor.writable = true;
  return tensor;
}

std::vector<Patch> dense_patches(const Tensor& model, Interval interval, void* data) {
  std::vector<Patch> patches;
  for (const Region& region : split_range(model.shape, interval.begin, interval.end)) {
    patches.push_back({region, dense_tensor(data, model.type, region.extents, model.memory)});
    data = advance(data, model.type, region.extents.count());
  }
  return patches;
}

Shape squeezed(const Shape& shape) {
  std::vector<std::int64_t> extents(shape.begin(), shape.end());
  extents.erase(std::remove(extents.begin(), extents.end(), 1), extents.end());
  return extents;
}

Shape axis_order(const Tensor& tensor) {
  Shape order = tensor.shape;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    int place = axis;
    for (; place > 0 && std::abs(tensor.strides[static_cast<int>(order[place - 1])]) <
                            std::abs(tensor.strides[axis]);
         --place) {
      order[place] = order[place - 1];
    }
    order[place] = axis;
  }
  return order;
}

Shape dense_strides(const Shape& shape, const Shape& order) {
  Shape strides = shape;
  std::int64_t stride = 1;
  for (int place = shape.rank() - 1; place >= 0; --place) {
    const int axis = static_cast<int>(order[place]);
    strides[axis] = stride;
    stride *= shape[axis];
  }
  return strides;
}

bool is_row_major(const Tensor& tensor) {
  const Shape dense = row_major_strides(tensor.shape);
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != dense[axis]) return false;
  }
  return true;
}

void check_shape(const Shape& shape, std::string_view what) {
  if (!shape.valid() || shape.rank() >= max_rank) {
    fail(ErrorCode::invalid_argument, what, " must have 0 to ", max_rank - 1,
         " axes, and an extent for each");
  }
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) fail(ErrorCode::invalid_argument, what, " has a negative extent: ", shape);
    if (extent > most_elements / count) {
      fail(ErrorCode::invalid_argument, what, " is too large to address: ", shape);
    }
    count *= std::max<std::int64_t>(extent, 1);
  }
}

void check_tensor(const Tensor& tensor, std::string_view what) {
  if (tensor.type < ScalarType::float32 || tensor.type > ScalarType::int64) {
    fail(ErrorCode::invalid_argument, what, " is missing, or has ", tensor.type);
  }
  check_shape(tensor.shape, what);
  if (tensor.strides.rank() != tensor.rank()) {
    fail(ErrorCode::invalid_argument, what, " needs one stride for each axis");
  }
  if (tensor.size() == 0) return;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const std::int64_t longest = most_elements / tensor.shape[axis];
    if (tensor.strides[axis] > longest || tensor.strides[axis] < -longest) {
      fail(ErrorCode::invalid_argument, what, " has a stride too large to address");
    }
  }
  if (tensor.data == nullptr) fail(ErrorCode::invalid_argument, what, " is a null pointer");
  if (reinterpret_cast<std::intptr_t>(tensor.data) % size_of(tensor.type) != 0) {
    fail(ErrorCode::invalid_argument, what, " is not aligned for ", tensor.type);
  }
}

void check_writable(const Tensor& tensor, std::string_view what) {
  if (!tensor.writable) {
    fail(ErrorCode::invalid_argument, what, " is const, but Talweg has to write to it");
  }
  if (tensor.size() == 0) return;
  const Shape order = axis_order(tensor);
  std::int64_t reach = 0;  // the largest offset that the axes inside the current one can give
  for (int place = tensor.rank() - 1; place >= 0; --place) {
    const int axis = static_cast<int>(order[place]);
    const std::int64_t stride = std::abs(tensor.strides[axis]);
    if (tensor.shape[axis] > 1 && stride <= reach) {
      fail(ErrorCode::invalid_argument, what, " overlaps itself: its shape is ", tensor.shape,
           " and its strides are ", tensor.strides);
    }
    reach += stride * (tensor.shape[axis] - 1);
  }
}

void check_alike(const Tensor& tensor, std::string_view what, const Tensor& model,
                 std::string_view model_name) {
  if (tensor.shape != model.shape || tensor.type != model.type) {
    fail(ErrorCode::invalid_argument, what, " is ", tensor.shape, " of ", tensor.type, ", but ",
         model_name, " is ", model.shape, " of ", model.type);
  }
}

}  // namespace detail
}  // namespace talweg
