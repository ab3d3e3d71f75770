#pragma once

#include <cstdint>
#include <vector>

#include "kernels/arithmetic.hpp"
#include "kernels/operations.hpp"
#include "kernels/sweep.hpp"

namespace talweg::detail {

/// Clamps many tensors of type T between per-entry bounds, in one launch.
template <class T>
class Projection {
 public:
  struct Op {
    using Scalar = T;
    static constexpr int operands = 3;

    KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T lower, T upper) const {
      x = clamp(x, lower, upper);
    }
  };

  /// Each segment's operands are {values, lower, upper}.
  Projection(const Executor& executor, Sweep::Builder segments, std::int64_t owners)
      : executor_(executor),
        owners_(owners),
        sweep_(executor, std::move(segments)),
        operations_(executor, owners) {}

  /// Clamps the tensors of the owners for which `wanted(owner)` is true.
  template <class Wanted>
  void run(const Wanted& wanted) {
    if (sweep_.size() == 0) return;
    operations_.fill([&](auto& writer) {
      for (std::int64_t owner = 0; owner < owners_; ++owner) {
        wanted(owner) ? writer.add({}) : writer.skip();
      }
    });
    launch();
  }

 private:
  void launch() const;

  const Executor& executor_;
  std::int64_t owners_;
  Sweep sweep_;
  Operations<Op> operations_;
};

}  // namespace talweg::detail
