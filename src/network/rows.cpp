#include "network/rows.hpp"

#include "kernels/copy.hpp"

namespace talweg::detail {

void NetworkRows::make_room(Job& job, bool with_jacobian) {
  const Executor& executor = model_.executor();
  const std::int64_t weights = model_.weight_count();
  const std::int64_t first = job.adds ? count_ : 0;
  const std::int64_t count = first + job.count * job.residuals;
  if (!columns_ || count > columns_.shape[1]) {
    // Columns that are an odd number of cache lines apart do not compete for the same places.
    const std::int64_t line = 64 / size_of(model_.type());
    const Tensor larger = executor.allocate("talweg::network::rows", model_.type(),
                                            {weights + 1, (divide_up(count, line) | 1) * line});
    const Region kept = whole({weights + 1, first});
    if (first > 0) copy(executor, slice(larger, kept), slice(columns_, kept));
    executor.fence();
    columns_ = larger;
  }
  count_ = count;
  job.column_stride = columns_.shape[1];
  job.rows = advance(columns_.data, columns_.type, weights * job.column_stride + first);
  if (with_jacobian) job.jacobian = advance(columns_.data, columns_.type, first);
}

void NetworkRows::bind(Optimizer& optimizer, std::vector<Parameter>& parameters) const {
  const std::int64_t stride = columns_.shape[1];
  Tensor part = columns_;
  const auto next = [&](const Shape& shape, const Shape& strides) {
    part.shape = shape;
    part.strides = strides;
    Tensor own = part;
    part.data = advance(part.data, part.type, shape.rank() == 1 ? 0 : shape[1] * strides[1]);
    return own;
  };
  for (int layer = 0; layer < model_.layers(); ++layer) {
    const std::int64_t depth = model_.widths()[layer];
    const std::int64_t width = model_.widths()[layer + 1];
    parameters[2 * layer].jacobian(next({count_, width, depth}, {1, depth * stride, stride}));
    parameters[2 * layer + 1].jacobian(next({count_, width}, {1, stride}));
  }
  optimizer.residuals(next({count_}, {1}));
}

}  // namespace talweg::detail
