#pragma once

#include <memory>

#include "kernels/copy.hpp"
#include "methods/kfac/preconditioner.hpp"
#include "solvers/vectors/vectors.hpp"

namespace talweg::detail {

/// The vectors of one K-FAC step, and the kernels between them and the layers' parameters. Each
/// vector holds all layers end to end, and is the same on every rank.
class StepVectors : public Vectors {
 public:
  enum Name : std::int64_t {
    gradient,
    preconditioned,
    previous,  ///< the last step δ
    start,     ///< the parameters as the step began
    direction,
    product,
    vector_count
  };

  /// δ = a·preconditioned + b·previous.
  struct Step {
    double a = 0, b = 0;
  };

  static std::unique_ptr<StepVectors> make(const Executor& executor, const Batch& batch,
                                           const Preconditioner& layout);
  virtual ~StepVectors() = default;

  void* data(Name name) const { return advance(rows_.data, rows_.type, name * rows_.shape[1]); }

  const std::shared_ptr<const void>& owner() const { return rows_.owner; }

  /// Fills `gradient`, `previous` and `start`. A parameter without a gradient has zeros in the
  /// first two.
  virtual void gather(const StepContext& context) = 0;

  /// Zeroes `preconditioned` for each parameter without a gradient, and scales it for each that has
  /// an `lr` of its own.
  virtual void apply_own_rates(const StepContext& context) = 0;

  /// Queues a dot product: the squared length of `preconditioned` in the damped curvature's norm,
  /// after those rates. It may overwrite `direction`.
  virtual void queue_squared_size(const StepContext& context, double& result) = 0;

  /// Sets the parameters to `start` + δ within their bounds. With `keeps`, their velocity becomes
  /// δ.
  virtual void move(Step step, bool keeps) = 0;

  /// Sets the parameters to `start`.
  virtual void restore() = 0;

 protected:
  StepVectors(const Executor& executor, const Tensor& rows, std::int64_t size)
      : Vectors(executor, rows, size), rows_(rows) {
    fill(executor, rows_, 0);
  }

 private:
  Tensor rows_;
};

}  // namespace talweg::detail
