#pragma once

#include <optional>

#include "dense/worker.hpp"

namespace talweg::detail {

struct Fraction {
  int numerator, denominator;
};

/// The fraction with the smallest denominator, up to `limit`, that equals `value` to a relative
/// error of 1e-6.
std::optional<Fraction> as_fraction(double value, int limit);

/// X ← A^(−q/p) by matrix products alone, where q/p is `exponent` and A is positive definite with a
/// norm of at most about 1. The coupled Newton iteration takes the root, except that with
/// `by_square_roots` each factor of 2 in p is taken by a Denman-Beavers square root. `residuals`
/// receives ‖A·(A^(−1/p))ᵖ − I‖², which is large or NaN where the iteration failed.
template <class T>
void iterate_root(Worker& worker, Matrices<T> x, Matrices<T> a, Fraction exponent,
                  bool by_square_roots, Numbers residuals);

/// The number of temporary matrices of A's size that iterate_root takes from the worker's scratch.
inline constexpr int iteration_temporaries = 6;

}  // namespace talweg::detail
