#pragma once

#include "algebra/bound_constraint.hpp"
#include "solvers/search/search.hpp"

namespace talweg::detail {

/// The options of every solver that takes constraints.
struct ConstrainedOptions : SearchOptions {
  using SearchOptions::SearchOptions;
  double constraint_tolerance = declare(
      Option::real("constraint_tolerance", automatic, below_one,
                   "A constraint is met if changing the entries by this share of their size could "
                   "remove its violation. `auto` is 1e-8, or 1e-5 in float"));
  double optimality_tolerance =
      declare(Option::real("optimality_tolerance", automatic, below_one,
                           "Converged once the constraints' gradients balance the objective's to "
                           "this share; 0 turns it off. `auto` is the method's own default, "
                           "which widens up to 100 times in a long run"));
};

/// Says whether the accepted point meets the constraints. Functions are numbered as in SearchState.
class Feasibility {
 public:
  Feasibility(const ConstrainedOptions& options, const BoundConstraints& constraints,
              const SearchState& state)
      : constraints_(constraints),
        state_(state),
        tolerance_(is_automatic(options.constraint_tolerance)
                       ? threshold::default_tolerance(state.judge.precision())
                       : options.constraint_tolerance) {}

  double noise(int function) const { return state_.judge.noise(function); }

  double violation(int function) const {
    return constraints_[function - 1].violation(state_.values[function]);
  }

  /// The largest violation that still meets the constraint, with `share` of the tolerance. An
  /// entry near 0 may have far too large a size, so what the constraint has shown limits it too.
  double allowed_violation(int function, double share = 1) const {
    const double shown = function < length(state_.shown)
                             ? state_.shown[function] / threshold::least_size
                             : Range::unbounded;
    return std::max(share * tolerance_ * std::min(state_.variations[function], shown),
                    noise(function));
  }

  bool is_feasible(double share = 1) const {
    for (int k = 1; k <= length(constraints_); ++k) {
      if (!(violation(k) <= allowed_violation(k, share))) return false;
    }
    return true;
  }

  /// The same for an evaluated point, whose entries may be far smaller than the accepted ones.
  bool is_feasible(const Evaluation& at) const {
    for (int k = 1; k <= length(constraints_); ++k) {
      const double variation = std::min(state_.variations[k], at.functions[k].magnitude);
      if (!(constraints_[k - 1].violation(at.values[k]) <= tolerance_ * variation)) return false;
    }
    return true;
  }

 private:
  const BoundConstraints& constraints_;
  const SearchState& state_;
  double tolerance_;
};

}  // namespace talweg::detail
