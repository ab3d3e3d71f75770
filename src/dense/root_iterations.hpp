#pragma once

#include <optional>

#include "dense/worker.hpp"

namespace talweg::detail {

struct Fraction {
  int numerator, denominator;
};

/// The fraction with the least denominator, up to `limit`, that is within 1e-6 of `value` in ratio.
std::optional<Fraction> as_fraction(double value, int limit);

/// X ← A^(−q/p) by matrix products alone, for a positive definite A of norm at most about 1.
/// `by_square_roots` takes the factors of 2 in p by Denman-Beavers steps. `residuals` gets
/// ‖A·(A^(−1/p))ᵖ − I‖², which is large or NaN where it failed.
template <class T>
void iterate_root(Worker& worker, Matrices<T> x, Matrices<T> a, Fraction exponent,
                  bool by_square_roots, Numbers residuals);

/// The matrices like A that it takes from the worker.
inline constexpr int newton_temporaries = 6;

}  // namespace talweg::detail
