#pragma once

#include "dense/matrices.hpp"

namespace talweg::detail {

/// Routines::product on host memory through Kokkos Kernels. It returns false, and does nothing, if
/// that was built without a BLAS. Each call opens a Kokkos Tools region, which threads must not do
/// side by side.
template <class T>
bool kernels_product(Matrices<T> c, Matrices<T> a, Matrices<T> b, T alpha, T beta);

}  // namespace talweg::detail
