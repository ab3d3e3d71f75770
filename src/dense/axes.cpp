#include "dense/axes.hpp"

#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

/// A tensor's shape collapsed to three axes, (before, side, after), where `side` is the extent of
/// the chosen axis.
struct Split {
  Index before = 1, side, after = 1;

  Split(const Shape& shape, int axis) : side(shape[axis]) {
    for (int other = 0; other < axis; ++other) before *= shape[other];
    after = shape.count() / (before * side);
  }
};

/// Copies tensors of shape (outer, inner, after), and swaps their first two axes.
template <class T>
void swap_axes(Worker& worker, Matrices<T> to, Matrices<T> from, Index outer, Index inner,
               Index after) {
  each(
      worker, {to.count, inner * outer, after}, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        to(b, r * after + c) = from(b, (r % outer * inner + r / outer) * after + c);
      });
}

}  // namespace

template <class T>
void multiply_along(Worker& worker, Matrices<T> to, Matrices<T> from, const Shape& shape, int axis,
                    Matrices<T> matrix, bool symmetric) {
  const auto [before, side, after] = Split(shape, axis);
  if (after == 1) {
    return multiply(worker, to.as(before, side), from.as(before, side),
                    matrix.t(!symmetric && !matrix.transposed));
  }
  if (before == 1) return multiply(worker, to.as(side, after), matrix, from.as(side, after));
  const Worker::Frame frame(worker);
  const auto product = worker.take<T>({to.count, side, before * after});
  swap_axes(worker, to, from, before, side, after);
  multiply(worker, product, matrix, to.as(side, before * after));
  swap_axes(worker, to, product, side, before, after);
}

template <class T>
void gram_along(Worker& worker, Matrices<T> s, Matrices<T> tensor, const Shape& shape, int axis,
                double alpha, double beta) {
  const auto [before, side, after] = Split(shape, axis);
  if (after == 1) return gram(worker, s, tensor.as(before, side).t(), alpha, beta);
  if (before == 1) return gram(worker, s, tensor.as(side, after), alpha, beta);
  const Worker::Frame frame(worker);
  const auto unfolded = worker.take<T>({s.count, side, before * after});
  swap_axes(worker, unfolded, tensor, before, side, after);
  gram(worker, s, unfolded, alpha, beta);
}

#define TALWEG_INSTANTIATE(T)                                                                     \
  template void multiply_along(Worker&, Matrices<T>, Matrices<T>, const Shape&, int, Matrices<T>, \
                               bool);                                                             \
  template void gram_along(Worker&, Matrices<T>, Matrices<T>, const Shape&, int, double, double);
TALWEG_INSTANTIATE(float)
TALWEG_INSTANTIATE(double)
#undef TALWEG_INSTANTIATE

}  // namespace talweg::detail
