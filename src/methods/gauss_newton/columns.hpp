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

  /// The same at the accepted point, whose residuals the last model has kept.
  Differences::Outcome begin_at_accepted();

  /// Begins again at the same candidate.
  Differences::Outcome begin_again() { return state_.differences.begin(subject()); }

  /// In place of differences: fills all columns with those of the last model, changed as little as
  /// makes them explain the residuals at `point`, which the rows hold (Broyden 1965). The new model
  /// is at that point if it `moves`, and otherwise at the accepted one.
  void update(const HostVector& point, bool moves);

  /// Calls `visit` with the points that are likely to follow FitState::asked, while it returns
  /// true.
  void foresee(const HostVector& present, const std::function<bool(const HostVector&)>& visit);

  /// The rows hold the residuals that were asked for, with that objective, which may not be finite.
  Differences::Outcome take(double objective);

 private:
  double precision() const;
  Differences::Subject subject() {
    return subject_at(state_.candidate, state_.candidate_objective, state_.asked);
  }
  Differences::Subject subject_at(const HostVector& centre, double objective, HostVector& asked);
  Matrix new_rows();
  Change measure(std::int64_t column, double move, bool has_quotient) override;
  void blend(std::int64_t column, double move, double weight) override;

  Fit& fit_;
  FitState& state_;
  RowWorkspace& space_;
  const BoundRows& rows_;
  Linearization& filled_;
  std::vector<double> centre_{0}, last_{0};  ///< the objectives
  HostVector back_, shares_;
};

}  // namespace talweg::detail
