#pragma once

// Small steps that the dense algorithms share.

#include "dense/worker.hpp"

namespace talweg::detail {

/// to ← from, element by element. The two may be the same matrices.
template <class To, class From>
void assign(Worker& worker, Matrices<To> to, Matrices<From> from);

/// to ← α·from + β·I. `to` and `from` may be the same matrices.
template <class T>
void scale_and_shift(Worker& worker, Matrices<T> to, Matrices<T> from, double alpha, double beta);

template <class T>
void set_identity(Worker& worker, Matrices<T> a);

/// totals ← ‖A − shift·I‖², in the Frobenius norm.
template <class T>
void squared_distance(Worker& worker, Numbers totals, Matrices<T> a, double shift);

/// The sum of each diagonal, in scratch memory.
template <class T>
Numbers traces(Worker& worker, Matrices<T> a);

/// Copies the lower triangle to the upper.
template <class T>
void mirror(Worker& worker, Matrices<T> a);

/// C ← A·Aᵀ, in both triangles.
template <class T>
void full_gram(Worker& worker, Matrices<T> c, Matrices<T> a);

/// Sorts `keys` into ascending order, and copies the rows of `from` to `to` in the matching order.
/// The sort is stable.
template <class T>
void sort_rows(Worker& worker, Matrices<T> to, Matrices<T> from, Matrices<T> keys);

/// The scratch bytes for the sums and sorts on one matrix of `rows` rows and `size` elements, and
/// for a few Numbers.
constexpr std::int64_t small_needs(std::int64_t rows, std::int64_t size) {
  return 12 * Needs::of(rows) + Needs::of(size / 1024) + 1024;
}

}  // namespace talweg::detail
