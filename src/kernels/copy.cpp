#include "kernels/copy.hpp"

#include "kernels/for_each.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct Assign {
  using Scalar = T;
  static constexpr int operands = 2;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& to, T from) const { to = from; }
};

struct Clear {
  using Scalar = std::uint32_t;
  static constexpr int operands = 1;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(Scalar& word) const { word = 0; }
};

template <class Op>
void run_once(const Executor& executor, const std::string& label,
              const std::vector<Tensor>& operands) {
  const Sweep sweep = Sweep::single(executor, operands);
  const Operations<Op> operations(executor, 1);
  for_each(executor, label, sweep, operations);
  executor.fence();
}

}  // namespace

Copier::Copier(const Executor& executor, std::string label, ScalarType type,
               Sweep::Builder segments, std::int64_t owners)
    : executor_(&executor),
      label_(std::move(label)),
      type_(type),
      owners_(owners),
      sweep_(executor, std::move(segments)),
      floats_(executor, type == ScalarType::float32 ? owners : 0),
      doubles_(executor, type == ScalarType::float32 ? 0 : owners) {}

void Copier::run() const {
  if (type_ == ScalarType::float32) {
    for_each(*executor_, label_, sweep_, floats_);
  } else {
    for_each(*executor_, label_, sweep_, doubles_);
  }
}

void copy(const Executor& executor, const Tensor& to, const Tensor& from) {
  if (size_of(to.type) == 4) {
    run_once<Assign<std::uint32_t>>(executor, "talweg::copy", {to, from});
  } else {
    run_once<Assign<std::uint64_t>>(executor, "talweg::copy", {to, from});
  }
}

void clear(const Executor& executor, void* data, std::int64_t bytes) {
  run_once<Clear>(executor, "talweg::clear",
                  {dense_tensor(data, ScalarType::int32, {bytes / 4}, executor.memory())});
}

}  // namespace talweg::detail
