#pragma once

#include "methods/gauss_newton/state.hpp"

namespace talweg::detail {

/// Fills a Jacobian column by column, from the residuals at points beside FitState::candidate. It
/// leaves the next of those in FitState::asked. Its calls are collective.
class Differences {
 public:
  enum class Progress { asking, complete, failed };

  Differences(Fit& fit, RowWorkspace& space, Linearization& filled)
      : fit_(fit), state_(fit.state), space_(space), filled_(filled) {}

  /// The model has begun, and the rows hold the residuals at the candidate.
  Progress begin(const BoundRows& rows);

  /// The rows hold the residuals that were asked for, which may not be finite.
  Progress take(const BoundRows& rows, bool is_finite);

 private:
  /// Two norms of a change of the residuals: their own error, and the best one for a difference.
  struct Changes {
    double error, best;
  };

  double precision() const;
  double best_share(double relative_error) const;
  Changes changes_for(double slope) const;
  double within_reason(double width) const;
  void begin_column();
  Progress ask_next();

  Fit& fit_;
  FitState& state_;
  RowWorkspace& space_;
  Linearization& filled_;
};

}  // namespace talweg::detail
