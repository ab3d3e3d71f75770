#include "problem/bounds.hpp"

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "kernels/copy.hpp"
#include "kernels/inspect.hpp"

namespace talweg::detail {
namespace {

/// A copy of `given` in the parameter's layout. Without `given`, every entry is `fallback`.
Tensor copy_like(const Executor& executor, const Entry& entry, const Tensor& given, double fallback,
                 std::string_view role) {
  const Tensor& values = entry.values;
  Tensor own = executor.allocate("talweg::bounds", values.type, values.shape);
  own.strides = dense_strides(values.shape, axis_order(values));
  if (!given || entry.owns_nothing()) {
    fill(executor, own, fallback);
    return own;
  }
  const std::string what = concat("the ", role, " of ", quote(entry.name));
  executor.check_reachable(given, what);
  check_alike(given, what, values, "the parameter");
  copy(executor, own, given);
  return own;
}

/// A copy of an array whose entries must be above 0. Without `given`, the result is empty.
Tensor copy_positive(const Executor& executor, const Entry& entry, const Tensor& given,
                     std::string_view role) {
  if (!given) return {};
  Tensor own = copy_like(executor, entry, given, 1, concat("array of ", role));
  const Tensor least =
      copy_like(executor, entry, {}, own.type == ScalarType::float32 ? 1e-37 : 1e-300, "");
  if (count_empty_intervals(executor, least, own) > 0 ||
      finiteness(executor, own) != Finiteness::finite)
    fail(ErrorCode::invalid_argument, "the ", role, " of ", quote(entry.name),
         " must all be finite and above 0");
  return own;
}

}  // namespace

Tensor copy_finite(const Executor& executor, const Entry& entry, const Tensor& given,
                   std::string_view role) {
  if (!given) return {};
  Tensor own = copy_like(executor, entry, given, 0, role);
  if (finiteness(executor, own) != Finiteness::finite)
    fail(ErrorCode::invalid_argument, "the ", role, " of ", quote(entry.name),
         " must all be finite");
  return own;
}

void set_bounds(Entry& entry, double lower, double upper) {
  const double largest = entry.values.type == ScalarType::float32
                             ? std::numeric_limits<float>::max()
                             : std::numeric_limits<double>::max();
  const bool holds_a_number = lower <= upper && lower <= largest && upper >= -largest;
  if (!holds_a_number) {
    fail(ErrorCode::invalid_argument, "the bounds of ", quote(entry.name), " are [", lower, ", ",
         upper, "], which holds no finite ", entry.values.type);
  }
  entry.step.lower = lower < -largest ? -Range::unbounded : lower;
  entry.step.upper = upper > largest ? Range::unbounded : upper;
  entry.bounds.reset();
}

void set_bounds(const Executor& executor, Entry& entry, const Tensor& lower, const Tensor& upper) {
  std::unique_ptr<BoundArrays> bounds;
  if (lower || upper) {
    bounds = std::make_unique<BoundArrays>();
    bounds->lower = copy_like(executor, entry, lower, -Range::unbounded, "lower bound");
    bounds->upper = copy_like(executor, entry, upper, Range::unbounded, "upper bound");
    if (const auto count = count_empty_intervals(executor, bounds->lower, bounds->upper)) {
      fail(ErrorCode::invalid_argument, "the bounds of ", quote(entry.name), " hold no number at ",
           count, " of its entries; each needs lower <= upper, and neither may be NaN");
    }
    bounds->checksum = Hash()
                           .word(checksum(executor, bounds->lower))
                           .word(checksum(executor, bounds->upper))
                           .value();
  }
  set_bounds(entry, -Range::unbounded, Range::unbounded);
  entry.bounds = std::move(bounds);
  entry.replicas_compared = false;
}

void set_weights(const Executor& executor, Entry& entry, const Tensor& weights) {
  entry.weights = copy_positive(executor, entry, weights, "weights");
  entry.replicas_compared = false;
}

void set_scales(const Executor& executor, Entry& entry, const Tensor& scales) {
  entry.scales = copy_positive(executor, entry, scales, "scales");
  entry.replicas_compared = false;
}

}  // namespace talweg::detail
