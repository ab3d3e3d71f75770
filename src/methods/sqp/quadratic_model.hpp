#pragma once

// SQP's subproblem: minimize gᵀd + ½·dᵀBd within the bounds and the linearized constraints.
//
// B is the limited-memory BFGS matrix with Powell's damping, unrolled as γ·(I + UUᵀ − VVᵀ) (Nocedal
// and Wright 2006, section 7.2). With μ = Uᵀd and ω = Vᵀd as further dual variables beside the
// multipliers λ, the problem falls apart into one for each entry:
//
//     d = −(g/γ + Aᵀλ + Uμ − Vω), cut off at the bounds.
//
// The dual is concave in λ and μ, and convex in ω. Every vector in it is a combination of the
// columns of SqpKernels, so only their products cross the ranks.

#include "methods/sqp/kernels.hpp"
#include "methods/sqp/state.hpp"
#include "solvers/search/constrained_search.hpp"
#include "solvers/search/dual_ascent.hpp"

namespace talweg::detail {

class QuadraticModel final : DualFunction {
 public:
  QuadraticModel(Vectors& vectors, const std::vector<Side>& sides, SearchState& search,
                 SqpState& state, int history);

  /// Measures the columns, after a point has been accepted or the history has changed.
  void measure();

  /// For the number of a function, this is the norm of its gradient, in units of the sizes.
  double column_norm(int column) const { return std::sqrt(product(column, column)); }

  /// Sets SqpState::curvature from the newest pair.
  void learn_curvature();

  /// Solves the subproblem, relaxed if the state says so. Leaves the target in its vector, and the
  /// multipliers and the slopes in the states. Returns nothing if the linearized constraints cannot
  /// be met.
  std::optional<Outlook> solve(const Feasibility& feasibility);

  /// Moves the target so that the point at `step` allows for the constraints' curvature, which a
  /// trial at `tried_step` has shown (Fletcher's second-order correction). It leaves the states as
  /// they are. If the correction is too large to trust, it returns false, with the plain target.
  bool correct(const Feasibility& feasibility, const Evaluation& trial, double tried_step,
               double step);

 private:
  using Combination = std::vector<double>;  ///< a weight for each column

  int columns() const { return functions_ + 2 * static_cast<int>(state_.pairs); }
  int s_column(int age) const;
  double product(int i, int j) const { return products_[i * capacity_ + j]; }
  double product(const Combination& combination, int column) const;
  std::pair<int, int> columns_of(int variable) const;
  int unroll();
  bool solve_dual(const Feasibility& feasibility);
  double scale_of(int function) const;
  void evaluate(const std::vector<double>& point, DualModel& model) override;

  const std::vector<Side>& sides_;
  SearchState& search_;
  SqpState& state_;
  SqpKernels kernels_;
  const int functions_, history_, capacity_;
  const double unknowns_;
  const Feasibility* feasibility_ = nullptr;
  DualAscent dual_;
  int rank_ = 0;                          ///< the number of columns of U, and of V
  std::vector<double> products_;          ///< of the columns, over all entries
  std::vector<double> free_products_;     ///< the same, over the entries that no bound holds
  std::vector<Combination> u_, v_;        ///< the columns of U and V
  std::vector<Combination> by_variable_;  ///< what each dual variable adds to −d
  std::vector<double> norms_;             ///< bounds on the norms of those
  Combination weights_, work_, plain_weights_;
  std::vector<double> offsets_;  ///< what a correction adds to each function's value
};

}  // namespace talweg::detail
