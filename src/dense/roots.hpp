#pragma once

// Inverse roots and eigenbases of positive semidefinite factors.

#include "dense/worker.hpp"

namespace talweg::detail {

enum class RootMethod {
  eigen,
  coupled_newton,
  denman_beavers,
  qr,        ///< one QR step from the old basis; meant for bases, as its eigenvalues are estimates
  cholesky,  ///< only for the exponent 1
};

/// Says how to compute the inverse root or the eigenbasis of A = scale·S + eps·I.
struct RootRequest {
  RootMethod method = RootMethod::eigen;
  double scale = 1;
  double eps = 0;
  double exponent = 0;  ///< the root is A^(−exponent); the iterations need a fraction
  /// Keep the old basis U if the off-diagonal part of U·A·Uᵀ has a norm of at most tolerance·‖A‖.
  double tolerance = 0;
  bool in_double = false;  ///< work in double from the first attempt, not only in a retry
  /// Whether to raise every eigenvalue to at least the magnitude of the most negative one. A
  /// negative eigenvalue shows how large the rounding errors are.
  bool limits_rounding_noise = true;
  /// Whether a QR step orthogonalises the largest eigenvalue's row first, as the iteration needs
  /// to converge. Otherwise the strong directions leak into the weak ones' rows at each step.
  bool strongest_first = true;
};

/// The largest denominator of an exponent that the iterations take.
inline constexpr int longest_root = 256;

/// A batch of positive semidefinite factors S, with the results that `refresh` computes from them.
template <class T>
struct Factors {
  Matrices<T> statistics;  ///< S, in its lower triangle
  Matrices<T> roots;       ///< the inverse roots; null if they are not wanted
  Matrices<T> bases;       ///< eigenvectors as rows, by ascending eigenvalue; null if not wanted
  Numbers dampings{};  ///< each factor's own scale and eps; null if those of the request serve all

  Factors part(std::int64_t first, std::int64_t count) const {
    return {statistics.part(first, count), roots.part(first, count), bases.part(first, count),
            dampings.part(first, count)};
  }
};

enum class Outcome {
  computed,
  skipped,  ///< the old basis was good enough; any root was recomputed in that basis
  failed,   ///< it failed even in double precision; the root and the basis are unchanged
};

/// Recomputes the roots and bases. A result replaces the old one only if its residual is small
/// enough. Its products have full precision. Writes an Outcome for each factor to `outcomes`, which
/// is in host memory. The roots may take the place of the statistics.
template <class T>
void refresh(Worker& worker, const Factors<T>& factors, const RootRequest& request,
             Outcome* outcomes);

/// The scratch bytes that `refresh` takes for each factor.
std::int64_t refresh_bytes(RootMethod method, std::int64_t side);

}  // namespace talweg::detail
