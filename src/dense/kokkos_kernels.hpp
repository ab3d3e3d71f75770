#pragma once

#include "dense/matrices.hpp"

namespace talweg::detail {

/// Computes Routines::product on host memory through Kokkos Kernels. Returns false, and does
/// nothing, if Kokkos Kernels was built without a BLAS. Each call opens a Kokkos Tools region, so
/// threads must not call this concurrently.
template <class T>
bool kernels_product(Matrices<T> c, Matrices<T> a, Matrices<T> b, T alpha, T beta);

}  // namespace talweg::detail
