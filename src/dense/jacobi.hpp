#pragma once

#include "dense/worker.hpp"

namespace talweg::detail {

/// Routines::eigen by Jacobi's method, with the rotations of a round all at once.
template <class T>
void jacobi_eigen(Worker& worker, Matrices<T> a, Matrices<T> values);

}  // namespace talweg::detail
