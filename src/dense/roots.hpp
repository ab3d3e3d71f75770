#pragma once

// Inverse roots and eigenbases of positive semidefinite factors.

#include "dense/worker.hpp"

namespace talweg::detail {

enum class RootMethod {
  eigen,
  coupled_newton,
  denman_beavers,
  qr,        ///< one QR step from the old basis; it gives no root
  cholesky,  ///< only for the exponent 1
};

/// What to take of A = scale·S + eps·I.
struct RootRequest {
  RootMethod method = RootMethod::eigen;
  double scale = 1;
  double eps = 0;
  double exponent = 0;     ///< the root is A^(−exponent); the iterations need a fraction
  double tolerance = 0;    ///< keep a basis in which at most this share of A is off the diagonal
  bool in_double = false;  ///< from the first attempt
  /// A negative eigenvalue shows how large rounding errors are, so none counts as smaller.
  bool heeds_noise = true;
};

/// The largest denominator of an exponent that the iterations take.
inline constexpr int longest_root = 256;

template <class T>
struct Factors {
  Matrices<T> statistics;  ///< S, in its lower triangle
  Matrices<T> roots;       ///< if they are wanted
  Matrices<T> bases;       ///< likewise: eigenvectors as rows, in rising order of eigenvalue

  Factors part(std::int64_t first, std::int64_t count) const {
    return {statistics.part(first, count), roots.part(first, count), bases.part(first, count)};
  }
};

enum class Outcome {
  computed,
  skipped,  ///< the basis was good enough; a root is rebuilt in it
  failed,   ///< in double too; the root and the basis are as they were
};

/// Renews roots and bases, each of which is checked by its residual first, and writes an Outcome
/// for each to host memory.
template <class T>
void refresh(Worker& worker, const Factors<T>& factors, const RootRequest& request,
             Outcome* outcomes);

/// The scratch bytes that it takes for each factor.
std::int64_t refresh_bytes(RootMethod method, std::int64_t side);

}  // namespace talweg::detail
