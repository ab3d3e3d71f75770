#pragma once

#include <memory>
#include <set>
#include <vector>

#include "comm/totals.hpp"
#include "methods/method.hpp"

namespace talweg::detail {

/// The global norm of the gradients as the methods will see them, which is also the guard against
/// NaN and Inf. It reads each gradient once. Where ranks step alone, it takes the largest of their
/// norms.
class GradientNorm {
 public:
  GradientNorm(const Executor& executor, const std::vector<Batch>& batches);
  ~GradientNorm();

  /// A norm that may be too large for a double.
  struct Norm {
    double shrunk, shrink;

    double value() const { return shrunk / shrink; }

    /// The factor that scales the gradients down to the norm `limit`.
    double factor_to(double limit) const { return limit / shrunk * shrink; }
  };

  /// NaN exactly when some rank has an entry that is not finite. Collective.
  Norm measure(const Comm& comm);

  /// Whether some entry, times `clip_factor`, is beyond its ParameterStep::largest_gradient. It
  /// reads the gradients again only if their norm, times that factor, leaves a doubt. Collective.
  bool overflows(const Comm& comm, double clipped_norm, double clip_factor);

  /// After one of the two calls above has found a bad entry: the parameters that have such an entry
  /// on this rank.
  std::set<const ParameterStep*> culprits() const;

  class SquareSums;

 private:
  double sum_of_squares(const Comm& comm, double factor, double clip_factor = 0);

  std::vector<std::unique_ptr<SquareSums>> batches_;
  Totals total_;
  double least_limit_ = Range::unbounded;
};

}  // namespace talweg::detail
