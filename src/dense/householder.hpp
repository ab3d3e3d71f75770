#pragma once

#include "dense/worker.hpp"

namespace talweg::detail {

/// Implements Routines::orthonormalize by Householder's method, for a whole batch at once. It takes
/// five launches for every 32 rows, four of which are the worker's matrix products.
template <class T>
void orthonormalize_by_householder(Worker& worker, Matrices<T> a);

/// The scratch bytes that it takes for each matrix.
std::int64_t householder_bytes(std::int64_t side, std::int64_t element_bytes);

}  // namespace talweg::detail
