#include "optimizer/bounds.hpp"

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "kernels/copy.hpp"
#include "kernels/inspect.hpp"

namespace talweg::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A copy of `bound` in the parameter's layout. Without one, every entry is `unbounded`.
Tensor copy_bound(const Executor& executor, const Entry& entry, const Tensor& bound,
                  double unbounded) {
  const Tensor& values = entry.values;
  Tensor own = executor.allocate("talweg::bounds", values.type, values.shape);
  own.strides = dense_strides(values.shape, axis_order(values));
  if (!bound || entry.owns_nothing()) {
    fill(executor, own, unbounded);
    return own;
  }
  const std::string what =
      concat("the ", unbounded < 0 ? "lower" : "upper", " bound of ", quote(entry.name));
  executor.check_reachable(bound, what);
  check_alike(bound, what, values, "the parameter");
  copy(executor, own, bound);
  return own;
}

}  // namespace

void set_bounds(Entry& entry, double lower, double upper) {
  const double largest = entry.values.type == ScalarType::float32
                             ? std::numeric_limits<float>::max()
                             : std::numeric_limits<double>::max();
  const bool holds_a_number = lower <= upper && lower <= largest && upper >= -largest;
  if (!holds_a_number) {
    fail(ErrorCode::invalid_argument, "the bounds of ", quote(entry.name), " are [", lower, ", ",
         upper, "], which holds no finite ", entry.values.type);
  }
  entry.turn.lower = lower < -largest ? -infinity : lower;
  entry.turn.upper = upper > largest ? infinity : upper;
  entry.bounds.reset();
}

void set_bounds(const Executor& executor, Entry& entry, const Tensor& lower, const Tensor& upper) {
  std::unique_ptr<BoundArrays> bounds;
  if (lower || upper) {
    bounds = std::make_unique<BoundArrays>();
    bounds->lower = copy_bound(executor, entry, lower, -infinity);
    bounds->upper = copy_bound(executor, entry, upper, infinity);
    if (const auto count = count_empty_intervals(executor, bounds->lower, bounds->upper)) {
      fail(ErrorCode::invalid_argument, "the bounds of ", quote(entry.name), " hold no number at ",
           count, " of its entries; each needs lower <= upper, and neither may be NaN");
    }
    bounds->checksum = Hash()
                           .word(checksum(executor, bounds->lower))
                           .word(checksum(executor, bounds->upper))
                           .value();
  }
  set_bounds(entry, -infinity, infinity);
  entry.bounds = std::move(bounds);
  entry.replicas_compared = false;
}

}  // namespace talweg::detail
