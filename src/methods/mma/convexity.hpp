#pragma once

#include "methods/mma/approximation.hpp"

namespace talweg::detail {

/// Chooses ρ, the curvature that the approximations have beyond what their gradients give them.
/// Each function that takes a trial must come before that trial is accepted.
class Convexity {
 public:
  Convexity(const std::vector<Side>& sides, const SearchState& search, MmaState& state,
            const Feasibility& feasibility, double unknowns)
      : sides_(sides),
        search_(search),
        state_(state),
        feasibility_(feasibility),
        unknowns_(unknowns) {}

  /// Starts anew. GCMMA begins with a share of the gradients' size, and MMA with none.
  void reset(bool is_conservative);

  /// Svanberg's GCMMA asks that no function be worse than its approximation. Here it is enough that
  /// the objective keeps half of its promise, and that no violation is larger than was foreseen.
  bool has_kept_promises(const Evaluation& trial) const;

  /// The largest share of its gradient's size by which a function is worse than its approximation.
  double largest_excess(const Evaluation& trial) const;

  /// After a trial that is rejected, and after one that is accepted. The first returns false if it
  /// has held back, because some value is wild.
  bool raise(const Evaluation& trial);
  void ease(const Evaluation& trial);

  /// The approximations have no curvature where the gradients vanish, so the iterates would circle
  /// such a minimum for ever. Once a step has overshot, the functions' ρ make up what is missing.
  void make_up(const Evaluation& trial, const MmaApproximation::Curvatures& modelled);

 private:
  int functions() const { return static_cast<int>(search_.values.size()); }
  double mean_slope(int function) const { return state_.slopes[function] / unknowns_; }
  double noise(int function) const;
  double excess(const Evaluation& trial, int function, double sign) const;
  double needed(const Evaluation& trial, int function) const;

  const std::vector<Side>& sides_;
  const SearchState& search_;
  MmaState& state_;
  const Feasibility feasibility_;
  double unknowns_;
};

}  // namespace talweg::detail
