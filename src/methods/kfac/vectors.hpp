#pragma once

#include <memory>

#include "kernels/multivector.hpp"
#include "methods/kfac/preconditioner.hpp"

namespace talweg::detail {

/// The layers' parameters as flat vectors, which are the same on every rank.
class LayerVectors {
 public:
  enum Name { gradient, preconditioned, previous, start, direction, product, vector_count };

  static constexpr std::int64_t most_dots = 4;

  /// δ = a·preconditioned + b·previous.
  struct Step {
    double a = 0, b = 0;
  };

  static std::unique_ptr<LayerVectors> make(const Executor& executor, const Batch& batch,
                                            const Preconditioner& layout);
  virtual ~LayerVectors() = default;

  virtual void* data(Name name) const = 0;

  /// Fills `gradient`, `previous` and `start`. A parameter that sits out has zeros in the first
  /// two.
  virtual void gather(const StepContext& context) = 0;

  /// Zeroes `preconditioned` for those, and scales it for a parameter with an `lr` of its own.
  virtual void apply_own_rates(const StepContext& context) = 0;

  /// The squared length of `preconditioned` in the damped curvature's norm, after those rates. It
  /// may overwrite `direction`.
  virtual double squared_size(const StepContext& context) = 0;

  /// Waits for up to `most_dots` dot products, which are sums of owner 0.
  virtual const Sums& dots(std::initializer_list<MultiVector::Pair> pairs) = 0;
  double dot(Name first, Name second) { return dots({{first, second}}).of(0); }

  /// Sets `direction` to δ.
  virtual void combine(Step step) = 0;

  /// Sets the parameters to `start` + δ within their bounds, and with `keeps` their velocity to δ.
  virtual void move(Step step, bool keeps) = 0;

  /// Sets them to `start`.
  virtual void restore() = 0;
};

}  // namespace talweg::detail
