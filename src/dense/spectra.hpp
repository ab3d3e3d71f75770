#pragma once

#include "dense/worker.hpp"

namespace talweg::detail {

/// The matrix scale·S + ridge·I, for one positive semidefinite S stored in its lower triangle.
template <class T>
struct Damped {
  Matrices<T> statistics;
  double scale = 1, ridge = 0;
};

/// Finds U such that U·P·Uᵀ and U·Q·Uᵀ are diagonal, and writes those diagonals as the two rows of
/// `values`. Without a Q, U is orthogonal and the second row is zero. The arithmetic is in double.
/// Returns false if the result is not finite.
template <class T>
bool diagonalize(Worker& worker, Matrices<T> u, Matrices<T> values, const Damped<T>& p,
                 const Damped<T>& q = {});

}  // namespace talweg::detail
