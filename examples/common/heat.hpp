#pragma once

#include "common/grid.hpp"

namespace example {

/// The steady heat equation −∇·(k∇T) = q, with T = 0 on the boundary. An edge conducts as the mean
/// of its ends, or as its inner end at the boundary. The ghosts of `k` must be up to date.
class HeatSolver {
 public:
  explicit HeatSolver(const Grid& grid)
      : grid_(grid),
        residual_(grid.field("residual")),
        search_(grid.field("search")),
        image_(grid.field("image")) {}

  /// Solves A(k)·t = load by conjugate gradients, and fills t's ghosts. False if they do not
  /// converge.
  bool solve(const Field& k, const Field& load, const Field& t) const;

  /// load ← −A(dk)·t. Solving with that load gives the change of t along the direction dk.
  void linearized_load(const Field& dk, const Field& t, const Field& load) const;

  /// gradient −= ∂(adjointᵀ·A(k)·t)/∂k.
  void subtract_sensitivity(const Field& t, const Field& adjoint, const Field& gradient) const;

 private:
  const Grid& grid_;
  Field residual_, search_, image_;
};

/// The sum of `term(i, j)` over a node's four neighbours.
template <class Term>
KOKKOS_INLINE_FUNCTION double around(std::int64_t i, std::int64_t j, const Term& term) {
  return term(i - 1, j) + term(i + 1, j) + term(i, j - 1) + term(i, j + 1);
}

}  // namespace example
