#pragma once

// The approximations of Svanberg, "MMA and GCMMA, two methods for nonlinear optimization" (2007),
// and their subproblem. An entry's asymptotes are always equally far from it, by σ. With t the
// entry's move over σ, w its width, which is its size, and g a function's derivative by it, the
// entry adds
//
//     σ·t·(g + κ·t)/(1 − t²),  where κ = 1.002·|g| + 2ρ/w,
//
// to that function's approximation. This is the note's p/(U − x) + q/(x − L), less its value at the
// accepted point. If Γ and K are the sums of g and κ over the functions, weighted by their
// multipliers, the Lagrangian is least at t = −Γ/(K + √(K² − Γ²)).

#include "methods/mma/state.hpp"
#include "solvers/search/constrained_search.hpp"
#include "solvers/search/dual_ascent.hpp"

namespace talweg::detail {

class MmaApproximation final : DualFunction {
 public:
  static Vectors::Capacity capacity(const BoundConstraints& constraints);

  MmaApproximation(Vectors& vectors, const std::vector<Side>& sides, SearchState& search,
                   MmaState& state);

  /// What `accept` has measured of the step s that has led to the point.
  struct Curvatures {
    std::vector<double>
        of_gradients;      ///< each approximation's second derivative along s, if ρ were 0
    double per_convexity;  ///< what a ρ of 1 adds to that
  };

  /// Accepts the evaluated point, moves the asymptotes or with `resets` places them anew, and
  /// measures the functions' scales.
  const Curvatures& accept(const Evaluation& evaluation, const MmaOptions& options, bool resets,
                           std::int64_t settled_iterations);

  /// Solves the subproblem, with no move longer than `move_limit` times the entry's width. Leaves
  /// the solution in Vector::evaluated, and its multipliers and predictions in the states.
  Outlook solve(const MmaOptions& options, double move_limit);

 private:
  void evaluate(const std::vector<double>& point, DualModel& model) override;
  void write_numbers(const std::vector<double>& point);
  double convexity(int function) const;
  double scaled_change(int function, double sign) const;

  Vectors& vectors_;
  const std::vector<Side>& sides_;
  SearchState& search_;
  MmaState& state_;
  std::vector<double> scales_;  ///< what the subproblem divides each function by
  Curvatures curvatures_;
  DualAscent dual_;
  double move_limit_ = 0, asymptote_start_ = 0;
};

}  // namespace talweg::detail
