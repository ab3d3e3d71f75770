#include "random/numbering.hpp"

#include "comm/placement.hpp"

namespace talweg::detail {

Numbering::Numbering(const Executor& executor, const Tensor& tensor, const Distribution& part)
    : global_shape_(tensor.shape) {
  const std::string what = "the tensor to fill";
  executor.check_reachable(tensor, what);
  check_writable(tensor, what);
  region_ = whole(tensor.shape);
  if (const auto* box = std::get_if<Box>(&part)) {
    check_box(*box, tensor.shape, what);
    global_shape_ = box->global_shape;
    if (tensor.size() > 0) region_.offset = box->offset;
  } else if (const auto* indexed = std::get_if<Indexed>(&part)) {
    indexed_ = true;
    ids_ = {executor, "talweg::random::ids", read_ids(executor, *indexed, tensor.shape, what)};
  }
}

Numbering::View Numbering::view() const {
  const Shape strides = row_major_strides(global_shape_);
  return {{region_.extents, strides},
          static_cast<std::uint64_t>(offset_of(region_.offset, strides)),
          indexed_,
          ids_.input()};
}

}  // namespace talweg::detail
