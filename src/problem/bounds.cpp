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

bool are_positive(const Executor& executor, const Entry& entry, const Tensor& array) {
  const Tensor least =
      copy_like(executor, entry, {}, array.type == ScalarType::float32 ? 1e-37 : 1e-300, "");
  return count_empty_intervals(executor, least, array) == 0;
}

/// A copy of an array whose entries must be above 0. Without `given`, the result is empty.
Tensor copy_positive(const Executor& executor, const Entry& entry, const Tensor& given,
                     std::string_view role) {
  if (!given) return {};
  Tensor own = copy_like(executor, entry, given, 1, concat("array of ", role));
  if (!are_positive(executor, entry, own) || finiteness(executor, own) != Finiteness::finite)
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

void set_log_flags(const Executor& executor, Entry& entry, const Tensor& flags) {
  if (entry.step.progress.updates > 0) {
    fail(ErrorCode::invalid_argument, "the transform of ", quote(entry.name),
         " cannot change during a run; call restart() first");
  }
  entry.log_flags = copy_finite(executor, entry, flags, "flags of the transform");
  entry.replicas_compared = false;
}

void set_prior(const Executor& executor, Entry& entry, double mean, double deviation) {
  set_prior(executor, entry, copy_like(executor, entry, {}, mean, ""),
            copy_like(executor, entry, {}, deviation, ""));
}

void set_prior(const Executor& executor, Entry& entry, const Tensor& mean,
               const Tensor& deviation) {
  if (!mean != !deviation)
    fail(ErrorCode::invalid_argument, "the prior of ", quote(entry.name),
         " needs both a mean and a deviation");
  Tensor means = copy_finite(executor, entry, mean, "prior's means");
  Tensor deviations;
  if (deviation) {
    deviations = copy_like(executor, entry, deviation, 1, "prior's deviation");
    if (!are_positive(executor, entry, deviations))
      fail(ErrorCode::invalid_argument, "the prior's deviations of ", quote(entry.name),
           " must all be above 0; an infinite one leaves its entry without a prior");
  }
  entry.prior_mean = std::move(means);
  entry.prior_deviation = std::move(deviations);
  entry.replicas_compared = false;
}

}  // namespace talweg::detail
