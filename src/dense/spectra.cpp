#include "dense/spectra.hpp"

#include <cmath>
#include <limits>

#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

constexpr double rounding = std::numeric_limits<double>::epsilon();

template <class T>
double mean_diagonal(Worker& worker, Matrices<T> a) {
  const Worker::Frame frame(worker);
  return *worker.read(traces(worker, a)) / static_cast<double>(a.rows);
}

/// Divides the damped matrix by the mean of its diagonal, and writes both triangles to `to`, or
/// adds them to `to` if `accumulate` is set. Returns the mean.
template <class T>
double add_normalised(Worker& worker, Numbers to, const Damped<T>& from, bool accumulate) {
  const auto s = from.statistics;
  const double mean = from.scale * mean_diagonal(worker, s) + from.ridge;
  const double scale = mean > 0 ? from.scale / mean : 0;
  const double ridge = mean > 0 ? from.ridge / mean : 0;
  each(
      worker, to, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        to(b, r, c) = (accumulate ? to(b, r, c) : 0) + scale * (c > r ? s(b, c, r) : s(b, r, c)) +
                      (r == c ? ridge : 0);
      });
  return mean;
}

template <class T>
bool is_finite(Worker& worker, Matrices<T> a) {
  const Worker::Frame frame(worker);
  const Numbers squares = worker.numbers(1);
  squared_distance(worker, squares, a, 0);
  return std::isfinite(*worker.read(squares));
}

/// Scales the eigenvectors of a matrix A, stored as rows, to give a W with W·A·Wᵀ = I. Eigenvalues
/// below the level of rounding errors count as that level.
void whiten(Worker& worker, Numbers vectors, Numbers values) {
  each(
      worker, vectors, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        const double noise = at_least(-values(b, 0), rounding * values(b, values.columns - 1));
        vectors(b, r, c) /= sqrt(at_least(values(b, r), noise));
      });
}

}  // namespace

// With W·(P + Q)·Wᵀ = I, the eigenvectors of W·P·Wᵀ are those of W·Q·Wᵀ too. Whitening by the sum
// works where either matrix alone is singular.
template <class T>
bool diagonalize(Worker& worker, Matrices<T> u, Matrices<T> values, const Damped<T>& p,
                 const Damped<T>& q) {
  const Worker::Frame frame(worker);
  Routines<double>& routines = worker.routines<double>();
  const bool is_pair = static_cast<bool>(q.statistics);
  const Numbers vectors = worker.take<double>(u);
  const Numbers spectrum = worker.take<double>(u.row(0));
  const double p_size = add_normalised(worker, vectors, p, false);
  double q_size = 0;
  if (!is_finite(worker, vectors)) return false;
  if (is_pair) {
    const Numbers whitener = worker.take<double>(u);
    const Numbers product = worker.take<double>(u);
    assign(worker, whitener, vectors);
    q_size = add_normalised(worker, whitener, q, true);
    if (!is_finite(worker, whitener)) return false;
    routines.eigen(worker, whitener, spectrum);
    whiten(worker, whitener, spectrum);
    multiply(worker, product, whitener, vectors);
    multiply(worker, vectors, product, whitener.t());
    if (!is_finite(worker, vectors) || !is_finite(worker, spectrum)) return false;
    routines.eigen(worker, vectors, spectrum);
    multiply(worker, product, vectors, whitener);
    assign(worker, u, product);
  } else {
    routines.eigen(worker, vectors, spectrum);
    assign(worker, u, vectors);
  }
  each(
      worker, spectrum, KOKKOS_LAMBDA(Index b, Index, Index i) {
        const double share = is_pair ? clamp(spectrum(b, i), rounding / 2, 1 - rounding / 2)
                                     : at_least(spectrum(b, i), 0.0);
        values(b, 0, i) = static_cast<T>(p_size * share);
        values(b, 1, i) = static_cast<T>(is_pair ? q_size * (1 - share) : 0);
      });
  return is_finite(worker, u) && is_finite(worker, values);
}

template bool diagonalize(Worker&, Matrices<float>, Matrices<float>, const Damped<float>&,
                          const Damped<float>&);
template bool diagonalize(Worker&, Numbers, Numbers, const Damped<double>&, const Damped<double>&);

}  // namespace talweg::detail
