#pragma once

#include "methods/sqp/state.hpp"
#include "solvers/search/constrained_search.hpp"
#include "solvers/search/evaluation.hpp"

namespace talweg::detail {

/// What SQP's line search lowers: the objective plus a penalty for each violation (Powell 1978). A
/// first trial need only beat the worst of the last few points, which lets full steps follow curved
/// constraints. While the search is relaxed, the merit is the sum of the squared violations, plus a
/// fading share of the objective. Every merit is relative to that of the accepted point.
class Merit {
 public:
  Merit(const BoundConstraints& constraints, const SearchState& search, SqpState& state,
        const Feasibility& feasibility)
      : constraints_(constraints), search_(search), state_(state), feasibility_(feasibility) {}

  /// Makes the penalties large enough for the direction to lead downhill.
  void raise_penalties();

  /// The merit at the end of the direction, if the functions were linear.
  double slope() const;

  /// The objective's change at a trial. Where rounding or noise hides it, the slopes stand in.
  double objective_change(const Evaluation& trial) const;

  double at(const Evaluation& trial) const;
  bool accepts(const Evaluation& trial) const;

  /// Keeps the accepted point for comparison, before this trial takes its place.
  void remember(const Evaluation& trial);

  /// The norm of the scaled violations, while the search is relaxed.
  double violation_norm() const;

 private:
  int functions() const { return static_cast<int>(search_.values.size()); }
  double penalty(int function, double value) const;
  template <class Value>
  double of(double objective_change, const Value& value) const;
  bool has_strayed(const Evaluation& trial) const;

  const BoundConstraints& constraints_;
  const SearchState& search_;
  SqpState& state_;
  const Feasibility feasibility_;
};

}  // namespace talweg::detail
