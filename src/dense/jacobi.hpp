#pragma once

#include "dense/worker.hpp"

namespace talweg::detail {

/// Up to this side, a whole batch takes one launch and no wait. Above it, one team would be too few
/// threads for a matrix, so each round of rotations is a launch, and each sweep ends with a wait.
inline constexpr int jacobi_crew_side = 256;

/// Implements Routines::eigen by Jacobi's method, and applies rotations of disjoint index pairs in
/// parallel.
template <class T>
void jacobi_eigen(Worker& worker, Matrices<T> a, Matrices<T> values);

}  // namespace talweg::detail
