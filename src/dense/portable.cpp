// The dense routines in Kokkos alone. Every launch covers the whole batch.

#include <limits>

#include "dense/basics.hpp"
#include "dense/householder.hpp"
#include "dense/jacobi.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

template <class T>
void multiply_entries(Worker& worker, Matrices<T> c, Matrices<T> left, Matrices<T> right, T alpha,
                      T beta, bool lower_only) {
  each(
      worker, c, KOKKOS_LAMBDA(Index b, Index i, Index j) {
        if (lower_only && j > i) return;
        T dot = 0;
        for (Index k = 0; k < left.depth(); ++k)
          dot += left.operand(b, i, k) * right.operand(b, k, j);
        c(b, i, j) = alpha * dot + (beta == 0 ? T(0) : beta * c(b, i, j));
      });
}

/// The Cholesky factorisation, column by column. A pivot that is not positive gives a NaN, which
/// propagates to every later pivot.
template <class T>
void cholesky_by_columns(Worker& worker, Matrices<T> a) {
  const T nan = std::numeric_limits<T>::quiet_NaN();
  for (Index k = 0; k < a.rows; ++k) {
    each(
        worker, once_each(a), KOKKOS_LAMBDA(Index b, Index, Index) {
          T pivot = a(b, k, k);
          for (Index c = 0; c < k; ++c) pivot -= a(b, k, c) * a(b, k, c);
          a(b, k, k) = pivot > 0 ? sqrt(pivot) : nan;
        });
    each(
        worker, {a.count, 1, a.rows - k - 1}, KOKKOS_LAMBDA(Index b, Index, Index later) {
          const Index r = k + 1 + later;
          T entry = a(b, r, k);
          for (Index c = 0; c < k; ++c) entry -= a(b, r, c) * a(b, k, c);
          a(b, r, k) = entry / a(b, k, k);
        });
  }
}

/// Replaces L by the lower triangle of A⁻¹ = L⁻ᵀ·L⁻¹. Each thread solves for one column of L⁻¹.
template <class T>
void invert_by_columns(Worker& worker, Matrices<T> l) {
  const Worker::Frame frame(worker);
  const auto inverse = worker.take<T>(l);
  each(
      worker, l.row(0), KOKKOS_LAMBDA(Index b, Index, Index c) {
        for (Index r = 0; r < l.rows; ++r) {
          T entry = r == c ? 1 : 0;
          for (Index k = c; k < r; ++k) entry -= l(b, r, k) * inverse(b, k, c);
          inverse(b, r, c) = entry / l(b, r, r);
        }
      });
  multiply_entries(worker, l, inverse.t(), inverse, T(1), T(0), true);
}

/// Modified Gram-Schmidt, whose L is as accurate as that of Householder's method (Björck 1967).
template <class T>
void triangularize_by_gram_schmidt(Worker& worker, Matrices<T> a) {
  const Index n = a.rows;
  // Row k has the products of A's row k with itself and the later rows.
  const Matrices<T> dots{{1, n, n}, static_cast<T*>(worker.spare(Needs::of(n * n, sizeof(T))))};
  for (Index k = 0; k < n; ++k) {
    multiply_entries(worker, dots.row(k).as(1, n - k), a.row(k), a.band(k, n).t(), T(1), T(0),
                     false);
    each(
        worker, {1, n - k - 1, a.columns}, KOKKOS_LAMBDA(Index, Index later, Index c) {
          if (dots(0, k, 0) == 0) return;
          a(0, k + 1 + later, c) -= dots(0, k, later + 1) / dots(0, k, 0) * a(0, k, c);
        });
  }
  each(
      worker, dots, KOKKOS_LAMBDA(Index, Index r, Index c) {
        if (c <= r) a(0, r, c) = dots(0, c, 0) == 0 ? 0 : dots(0, c, r - c) / sqrt(dots(0, c, 0));
      });
}

template <class T>
class Portable final : public Routines<T> {
  using M = Matrices<T>;

 public:
  void product(Worker& worker, M c, M a, M b, T alpha, T beta) override {
    multiply_entries(worker, c, a, b, alpha, beta, false);
  }

  void gram(Worker& worker, M c, M a, T alpha, T beta) override {
    multiply_entries(worker, c, a, a.t(!a.transposed), alpha, beta, true);
  }

  void eigen(Worker& worker, M a, M values) override { jacobi_eigen(worker, a, values); }
  void orthonormalize(Worker& worker, M a) override { orthonormalize_by_householder(worker, a); }
  void triangularize(Worker& worker, M a) override { triangularize_by_gram_schmidt(worker, a); }
  void cholesky(Worker& worker, M a) override { cholesky_by_columns(worker, a); }
  void invert_cholesky(Worker& worker, M l) override { invert_by_columns(worker, l); }

  std::int64_t workspace(std::int64_t count, std::int64_t side) override {
    return count * (householder_bytes(side, sizeof(T)) + small_needs(side, side * side));
  }
};

}  // namespace

template <class T>
std::unique_ptr<Routines<T>> portable_routines() {
  return std::make_unique<Portable<T>>();
}

template std::unique_ptr<Routines<float>> portable_routines();
template std::unique_ptr<Routines<double>> portable_routines();

}  // namespace talweg::detail
