#pragma once

// What the solvers' loops over entries are written with.

#include <cfloat>
#include <functional>

#include "algebra/search_kernels.hpp"
#include "kernels/exact_sum.hpp"
#include "kernels/for_each.hpp"

namespace talweg::detail {

template <class T>
inline constexpr T epsilon_of = sizeof(T) == 4 ? FLT_EPSILON : DBL_EPSILON;

/// Converts to T without overflowing.
template <class T>
T narrowed(double value) {
  return static_cast<T>(std::min<double>(value, std::numeric_limits<T>::max()));
}

/// A choice between two numbers that is the same for every entry. It works on their bits, because
/// GCC does not vectorise a loop that branches on more than a few such flags.
template <class T>
class Choice {
 public:
  Choice(bool is_on = false) : mask_(is_on ? ~Bits{0} : Bits{0}) {}

  KOKKOS_FORCEINLINE_FUNCTION T operator()(T if_on, T if_off) const {
    return reinterpret_bits<T>((reinterpret_bits<Bits>(if_on) & mask_) |
                               (reinterpret_bits<Bits>(if_off) & ~mask_));
  }

 private:
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  Bits mask_;
};

/// A parameter's bounds and metric, as a kernel sees them. The kernel passes in an entry's own
/// bounds, weight and scale. Where the parameter has no such array, another one stands in for it,
/// and its values are ignored.
template <class T>
struct EntryGeometry {
  T least, most, max_step;
  double factor, largest;
  Choice<T> has_bounds, has_weights, has_scales;
  Choice<double> is_relative;

  EntryGeometry() = default;
  EntryGeometry(const ParameterStep& parameter, const ParameterMetric& metric, bool relative)
      : least(parameter.lower),
        most(parameter.upper),
        max_step(narrowed<T>(metric.max_step)),
        factor(relative ? metric.relative_factor : metric.factor),
        largest(metric.largest),
        has_bounds(metric.has_bounds),
        has_weights(metric.has_weights),
        has_scales(metric.has_scales),
        is_relative(relative) {}

  KOKKOS_FORCEINLINE_FUNCTION T lower(T own) const { return has_bounds(own, least); }
  KOKKOS_FORCEINLINE_FUNCTION T upper(T own) const { return has_bounds(own, most); }

  KOKKOS_FORCEINLINE_FUNCTION T over_weight(T value, T weight) const {
    return value / has_weights(weight, 1);
  }

  /// Multiplies by the entry's element of the diagonal matrix H₀.
  KOKKOS_FORCEINLINE_FUNCTION T times_metric(T value, T x, T weight, T scale) const {
    const double given = has_scales(scale, 1);
    const double own = x == 0 ? 1e-9 * largest : double{fabs(x)};  // a 0 has no size of its own
    const double size = factor * is_relative(own, given);
    return static_cast<T>(size * size * over_weight(value, weight));
  }

  /// Returns `value`, or 0 if x is at a bound that `heading` points through.
  KOKKOS_FORCEINLINE_FUNCTION T unless_blocked(T value, T x, T heading, T l, T u) const {
    const T gap = heading < 0 ? x - lower(l) : upper(u) - x;
    return gap <= 0 ? T(0) : value;
  }
};

/// Among a kernel's operands, a state vector is named by its number, and the other arrays of a
/// Piece by these.
struct Operand {
  enum : std::int64_t {
    values = -1,
    stored_gradient = -2,
    lower = -3,
    upper = -4,
    weight = -5,
    scale = -6
  };
};

/// One kind of loop over a Batch. It has a Sweep for each slot of the history that it may work on.
template <class Operation>
class EntryKernel {
 public:
  using Operands = std::vector<std::int64_t>;

  EntryKernel(const Executor& executor, const Batch& batch, std::string_view name,
              std::int64_t slots, const std::function<Operands(std::int64_t slot)>& operands)
      : executor_(executor),
        label_(kernel_label(batch, name)),
        parameter_count_(length(batch.parameters)),
        operations_(executor, parameter_count_) {
    for (std::int64_t slot = 0; slot < slots; ++slot) {
      Sweep::Builder segments;
      for (const Piece& piece : batch.pieces) {
        std::vector<Tensor> tensors;
        for (const std::int64_t operand : operands(slot))
          tensors.push_back(array_of(piece, operand));
        segments.add(piece.owner, tensors);
      }
      sweeps_.emplace_back(executor, std::move(segments));
    }
  }

  EntryKernel(const Executor& executor, const Batch& batch, std::string_view name,
              const Operands& operands)
      : EntryKernel(executor, batch, name, 1, [&](std::int64_t) { return operands; }) {}

  /// Applies `make(i)` to the entries of the batch's parameter i.
  template <class Make>
  void run(const Make& make, std::int64_t slot = 0) {
    operations_.fill([&](auto& writer) {
      for (std::int64_t i = 0; i < parameter_count_; ++i) writer.add(Operation{make(i)});
    });
    for_each(executor_, label_, sweeps_[slot], operations_);
  }

 private:
  static const Tensor& array_of(const Piece& piece, std::int64_t operand) {
    if (operand >= 0) return piece.state[operand];
    const Tensor* others[] = {&piece.values, &piece.gradient, &piece.lower,
                              &piece.upper,  &piece.weights,  &piece.scale};
    const Tensor& named = *others[-1 - operand];
    return named ? named : piece.state[Vector::accepted];
  }

  const Executor& executor_;
  std::string label_;
  std::int64_t parameter_count_;
  std::vector<Sweep> sweeps_;
  Operations<Operation> operations_;
};

}  // namespace talweg::detail
