#pragma once

// Two iterations that bring the singular values of a matrix near 1, and keep its singular vectors.

#include "dense/worker.hpp"

namespace talweg::detail {

/// The odd polynomial ax + bx³ + cx⁵.
struct Quintic {
  double a, b, c;
};

/// Newton-Schulz steps: to ← gain·X, after `steps` times X ← (aI + bA + cA²)·X with A = XXᵀ. X must
/// have a Frobenius norm of at most 1, and is overwritten. It starts in `to` if `steps` is even,
/// and else in `other`.
template <class T>
void iterate_quintic(Worker& worker, Matrices<T> to, Matrices<T> other, std::int64_t steps,
                     const Quintic& quintic, double gain);

/// X ← gain·X, after one dynamically weighted Halley step and a cubic, or after two such steps
/// (Nakatsukasa, Bai and Gygi 2010). X must have a Frobenius norm of at most 1. `other` is scratch.
template <class T>
void iterate_halley(Worker& worker, Matrices<T> x, Matrices<T> other, std::int64_t steps,
                    double gain);

/// The number of square matrices that either takes from the worker, with X's shorter side. For
/// Halley's steps, the second is the room of the inversion.
inline constexpr int polar_temporaries = 2;

}  // namespace talweg::detail
