#include "common/heat.hpp"

namespace example {

using Index = std::int64_t;

/// An entry of A(k)·t.
KOKKOS_INLINE_FUNCTION double outflow(const Block& block, const Field& k, const Field& t, Index i,
                                      Index j) {
  return around(i, j, [&](Index a, Index b) {
    return (block.on_boundary(a, b) ? k(i, j) : (k(i, j) + k(a, b)) / 2) * (t(i, j) - t(a, b));
  });
}

bool HeatSolver::solve(const Field& k, const Field& load, const Field& t) const {
  const Block block = grid_.block();
  const Field r = residual_;
  const Field p = search_;
  const Field image = image_;
  double size = grid_.sum(
      "cg_start", KOKKOS_LAMBDA(Index i, Index j) {
        t(i, j) = 0;
        p(i, j) = r(i, j) = load(i, j);
        return r(i, j) * r(i, j);
      });
  const double goal = 1e-22 * size;
  for (Index iteration = 0; iteration < 100 * block.n && size > goal; ++iteration) {
    grid_.exchange(p);
    const double alpha = size / grid_.sum(
                                    "cg_multiply", KOKKOS_LAMBDA(Index i, Index j) {
                                      image(i, j) = outflow(block, k, p, i, j);
                                      return p(i, j) * image(i, j);
                                    });
    const double before = size;
    size = grid_.sum(
        "cg_advance", KOKKOS_LAMBDA(Index i, Index j) {
          t(i, j) += alpha * p(i, j);
          r(i, j) -= alpha * image(i, j);
          return r(i, j) * r(i, j);
        });
    const double beta = size / before;
    grid_.for_nodes(
        "cg_turn", KOKKOS_LAMBDA(Index i, Index j) { p(i, j) = r(i, j) + beta * p(i, j); });
  }
  grid_.exchange(t);
  return size <= goal;
}

void HeatSolver::linearized_load(const Field& dk, const Field& t, const Field& load) const {
  const Block block = grid_.block();
  grid_.for_nodes(
      "linearized_load",
      KOKKOS_LAMBDA(Index i, Index j) { load(i, j) = -outflow(block, dk, t, i, j); });
}

void HeatSolver::subtract_sensitivity(const Field& t, const Field& adjoint,
                                      const Field& gradient) const {
  const Block block = grid_.block();
  grid_.for_nodes(
      "sensitivity", KOKKOS_LAMBDA(Index i, Index j) {
        gradient(i, j) -= around(i, j, [&](Index a, Index b) {
          return (block.on_boundary(a, b) ? 1 : 0.5) * (t(i, j) - t(a, b)) *
                 (adjoint(i, j) - adjoint(a, b));
        });
      });
}

}  // namespace example
