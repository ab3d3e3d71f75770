#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "kernels/operations.hpp"
#include "kernels/sweep.hpp"

namespace talweg::detail {

/// Many strided copies between real tensors of one type, in one launch.
class Copier {
 public:
  /// to ← factor·from, where a factor of 0 gives 0 whatever `from` holds.
  template <class T>
  struct Op {
    using Scalar = T;
    static constexpr int operands = 2;
    T factor = 1;

    KOKKOS_FORCEINLINE_FUNCTION void operator()(T& to, T from) const {
      const T kept = factor == 0 ? T(0) : from;
      to = factor * kept;
    }
  };

  Copier() = default;

  /// Each segment's operands are {to, from}. Every factor starts as 1.
  Copier(const Executor& executor, std::string label, ScalarType type, Sweep::Builder segments,
         std::int64_t owners);

  /// Takes each owner's factor from `factor_of(owner)`.
  template <class FactorOf>
  void scale(const FactorOf& factor_of) {
    const auto write = [&](auto& writer) {
      for (std::int64_t owner = 0; owner < owners_; ++owner) {
        writer.add(
            {static_cast<typename std::decay_t<decltype(writer)>::Scalar>(factor_of(owner))});
      }
    };
    type_ == ScalarType::float32 ? floats_.fill(write) : doubles_.fill(write);
  }

  void run() const;

 private:
  const Executor* executor_ = nullptr;
  std::string label_;
  ScalarType type_ = ScalarType::none;
  std::int64_t owners_ = 0;
  Sweep sweep_;
  Operations<Op<float>> floats_;
  Operations<Op<double>> doubles_;
};

/// Copies the bits of `from` to `to`, of any type and layout, and waits.
void copy(const Executor& executor, const Tensor& to, const Tensor& from);

/// Sets `bytes` bytes, a multiple of 4, to zero, and waits.
void clear(const Executor& executor, void* data, std::int64_t bytes);

}  // namespace talweg::detail
