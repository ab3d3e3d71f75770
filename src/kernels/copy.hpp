#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "kernels/arithmetic.hpp"
#include "kernels/operations.hpp"
#include "kernels/sweep.hpp"

namespace talweg::detail {

/// to ← clamp(factor·from, lower, upper), where a factor of 0 gives 0 whatever `from` holds.
struct Scaling {
  double factor = 1;
  double lower = -std::numeric_limits<double>::infinity();
  double upper = std::numeric_limits<double>::infinity();

  bool operator==(const Scaling& other) const {
    return factor == other.factor && lower == other.lower && upper == other.upper;
  }
};

/// Performs many strided copies between real tensors of one type in one launch. Each owner in the
/// Sweep has its own Scaling.
class Copier {
 public:
  template <class T>
  struct Op {
    using Scalar = T;
    static constexpr int operands = 2;
    T factor, lower, upper;

    Op(const Scaling& s = {}) : factor(s.factor), lower(s.lower), upper(s.upper) {}

    KOKKOS_FORCEINLINE_FUNCTION void operator()(T& to, T from) const {
      const T kept = factor == 0 ? T(0) : from;
      to = clamp(factor * kept, lower, upper);
    }
  };

  Copier() = default;

  /// Each segment's operands are {to, from}. Every factor starts as 1.
  Copier(const Executor& executor, std::string label, ScalarType type, Sweep::Builder segments,
         std::int64_t owners);

  /// Sets each owner's Scaling to `scaling_of(owner)`, which returns a std::optional. `run` skips
  /// the segments of an owner that has no Scaling.
  template <class ScalingOf>
  void scale(const ScalingOf& scaling_of) {
    const auto write = [&](auto& writer) {
      std::optional<Scaling> last;
      for (std::int64_t owner = 0; owner < owners_; ++owner) {
        const std::optional<Scaling> scaling = scaling_of(owner);
        if (!scaling) {
          writer.skip();
        } else {
          scaling == last ? writer.repeat() : writer.add(*scaling);
          last = scaling;
        }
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

/// Copies `from` to `to` bit for bit, and waits. The tensors may have any type and layout.
void copy(const Executor& executor, const Tensor& to, const Tensor& from);

/// Sets every element to `value`, and waits. The value must fit the tensor's type.
void fill(const Executor& executor, const Tensor& tensor, double value);

/// Copies slice from_rows[k] of `from`, along axis 0, to slice to_rows[k] of `to`, and waits.
void copy_rows(const Executor& executor, const Tensor& to, std::vector<std::int64_t> to_rows,
               const Tensor& from, std::vector<std::int64_t> from_rows);

/// Returns the elements in row-major order, converted to T (double or std::int64_t). The tensor may
/// also be in host memory that the executor cannot reach.
template <class T>
std::vector<T> to_host(const Executor& executor, const Tensor& tensor);

/// A tensor that owns a copy of `values`.
template <class T>
Tensor from_host(const Executor& executor, const std::string& label, const std::vector<T>& values,
                 const Shape& shape) {
  Tensor tensor = executor.allocate(label, scalar_type_of<T>(), shape);
  executor.upload(tensor.data, values.data(), tensor.size() * size_of(tensor.type));
  executor.fence();
  return tensor;
}

}  // namespace talweg::detail
