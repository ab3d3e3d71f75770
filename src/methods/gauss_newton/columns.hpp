#pragma once

#include "methods/gauss_newton/state.hpp"

namespace talweg::detail {

/// The columns of a Jacobian, as Differences fills them from the residuals at points beside
/// FitState::candidate. The next of those is left in FitState::asked. Its calls are collective.
class JacobianColumns final : Differenced {
 public:
  JacobianColumns(Fit& fit, RowWorkspace& space, const BoundRows& rows, Linearization& filled)
      : fit_(fit), state_(fit.state), space_(space), rows_(rows), filled_(filled) {}

  /// The model has begun, and the rows hold the residuals at the candidate.
  Differences::Outcome begin();

  /// The rows hold the residuals that were asked for, with that objective, which may not be finite.
  Differences::Outcome take(double objective);

 private:
  double precision() const;
  Differences::Subject subject();
  Change measure(std::int64_t column, double move, bool has_quotient) override;
  void blend(std::int64_t column, double move, double weight) override;

  Fit& fit_;
  FitState& state_;
  RowWorkspace& space_;
  const BoundRows& rows_;
  Linearization& filled_;
  std::vector<double> centre_{0}, last_{0};  ///< the objectives
};

}  // namespace talweg::detail
