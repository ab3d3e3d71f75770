#pragma once

#include "dense/worker.hpp"

namespace talweg::detail {

/// Implements Routines::eigen by Jacobi's method, and applies rotations of disjoint index pairs in
/// parallel.
template <class T>
void jacobi_eigen(Worker& worker, Matrices<T> a, Matrices<T> values);

}  // namespace talweg::detail
