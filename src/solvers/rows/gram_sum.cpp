#include "solvers/rows/gram_sum.hpp"

#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

/// Replaces L by the triangle of [L B], where B is `block`, or `diagonal`·I if there is no block.
void absorb(RowWorkspace& space, Matrix l, Matrix block, double diagonal = 0) {
  const Index side = l.rows;
  const Matrix stack =
      space.stack.resize(space.executor, side, side + (block ? block.depth() : side));
  each(
      space.worker, stack, KOKKOS_LAMBDA(Index, Index r, Index c) {
        stack(0, r, c) = c < side                ? l(0, r, c)
                         : block.data != nullptr ? block.operand(0, r, c - side)
                         : c - side == r         ? diagonal
                                                 : 0;
      });
  space.worker.routines<double>().triangularize(space.worker, stack);
  each(
      space.worker, l,
      KOKKOS_LAMBDA(Index, Index r, Index c) { l(0, r, c) = c <= r ? stack(0, r, c) : 0; });
}

double least_pivot_share(RowWorkspace& space, Matrix a, double damping) {
  const Matrix shares = space.vector.resize(space.executor, 1, a.rows);
  each(
      space.worker, shares,
      KOKKOS_LAMBDA(Index, Index, Index i) { shares(0, i) = a(0, i, i) += damping; });
  space.worker.routines<double>().cholesky(space.worker, a);
  each(
      space.worker, shares,
      KOKKOS_LAMBDA(Index, Index, Index i) { shares(0, i) = square(a(0, i, i)) / shares(0, i); });
  space.download(space.staging, shares);
  double least = 1;
  for (Index i = 0; i < a.rows; ++i)
    least = space.staging[i] > 0 ? std::min(least, space.staging[i]) : 0;
  return least;
}

}  // namespace

void GramSum::add(Matrix block) const {
  if (block.depth() == 0) return;
  by_qr ? absorb(space, square, block) : gram(space.worker, square, block, 1, 1);
}

void GramSum::combine() const {
  if (!by_qr) {
    mirror(space.worker, square);
    return space.sum_over_ranks(square);
  }
  const int rank = space.comm.rank();
  for (int gap = 1; gap < space.comm.size() && rank % gap == 0; gap *= 2) {
    const int receiver = rank - rank % (2 * gap);
    if (receiver + gap >= space.comm.size()) continue;
    space.download(space.staging, square);
    space.comm.pass(space.staging.data(), square.size() * size_of(ScalarType::float64),
                    receiver + gap, receiver, true);
    if (rank != receiver) continue;
    const Matrix other = space.upload(space.panel, space.staging.data(), square.size());
    absorb(space, square, other.as(square.rows, square.rows));
  }
  space.broadcast(square);
}

double GramSum::factor(double damping) const {
  if (by_qr) {
    absorb(space, square, {}, std::sqrt(damping));
    return 1;
  }
  // Ranks with different numbers of threads may round differently, but must decide alike.
  return space.comm.all_reduced(least_pivot_share(space, square, damping), Reduce::min);
}

}  // namespace talweg::detail
