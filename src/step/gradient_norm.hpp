#pragma once

#include <memory>
#include <set>
#include <vector>

#include "comm/totals.hpp"
#include "methods/method.hpp"

namespace talweg::detail {

/// Computes the global norm of the gradients as the methods will see them, reading each gradient
/// once. The norm is also the guard against NaN and Inf. When ranks take local steps, the largest
/// of their norms counts.
class GradientNorm {
 public:
  GradientNorm(const Executor& executor, const std::vector<Batch>& batches);
  ~GradientNorm();

  /// A norm that may be too large for a double, stored as `shrunk` = norm · `shrink`.
  struct Norm {
    double shrunk, shrink;

    double value() const { return shrunk / shrink; }

    /// The factor that scales the gradients down to the norm `limit`.
    double factor_to(double limit) const { return limit / shrunk * shrink; }
  };

  /// Computes the norm. It is NaN exactly when some rank has an entry that is not finite.
  /// Collective.
  Norm measure(const Comm& comm);

  /// Whether some entry, times `clip_factor`, exceeds its ParameterStep::largest_gradient. The
  /// gradients are read again only if `clipped_norm` is too large to rule that out. Collective.
  bool overflows(const Comm& comm, double clipped_norm, double clip_factor);

  /// The parameters that have a bad entry on this rank, after `measure` or `overflows` has found
  /// one.
  std::set<const ParameterStep*> culprits() const;

  /// As Updater::follow_gradients.
  void follow_gradients();

  class SquareSums;

 private:
  double sum_of_squares(const Comm& comm, double factor, double clip_factor = 0);

  std::vector<std::unique_ptr<SquareSums>> batches_;
  Totals total_;
  double least_limit_ = Range::unbounded;
};

}  // namespace talweg::detail
