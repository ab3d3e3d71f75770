#include "dense/root_iterations.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

constexpr int most_iterations = 100;

/// On a device, the host looks whether a batch is done only in these iterations. In between, each
/// matrix stops by itself, so the result is the same as if the host had looked every time.
constexpr std::array looking_iterations{11, 19, 31, 51, 83};

/// How far a matrix has come, as one of a batch's Numbers.
constexpr double is_iterating = 0, takes_last_step = 1, is_finished = 2;

/// x ← left·right, where either factor may be x. The buffers of `x` and `spare` are swapped.
template <class T>
void replace(Worker& worker, Matrices<T>& x, Matrices<T> left, Matrices<T> right,
             Matrices<T>& spare) {
  multiply(worker, spare, left, right);
  std::swap(x, spare);
}

/// result ← baseᵖ, by repeated squaring. The buffers of `result` and `spare` may be swapped.
template <class T>
void power(Worker& worker, Matrices<T>& result, Matrices<T> base, int p, Matrices<T>& spare) {
  assign(worker, result, base);
  int bit = 1;
  while (2 * bit <= p) bit *= 2;
  for (bit /= 2; bit > 0; bit /= 2) {
    replace(worker, result, result, result, spare);
    if ((p & bit) != 0) replace(worker, result, result, base, spare);
  }
}

/// Begins an iteration whose M tends to I: E ← α·M + β·I, or E ← I for a matrix that is finished.
/// Returns whether the host knows this step to be the last for the whole batch.
///
/// A step doubles the number of digits to which M equals I. So a matrix needs only one more step if
/// ‖M − I‖² ≤ ε, and none helps if it has diverged.
template <class T>
bool next_correction(Worker& worker, Matrices<T> e, Matrices<T> m, double alpha, double beta,
                     Numbers stages, int iteration) {
  const Worker::Frame frame(worker);
  const Numbers errors = worker.numbers(m.count);
  const double least = std::numeric_limits<T>::epsilon();
  const double most = std::numeric_limits<double>::max();
  squared_distance(worker, errors, m, 1);
  each(
      worker, stages, KOKKOS_LAMBDA(Index b, Index, Index) {
        const double own = errors(b) > least && errors(b) <= most ? is_iterating : takes_last_step;
        stages(b) = iteration == 0 || stages(b) == is_iterating ? own : is_finished;
      });
  const auto scale = static_cast<T>(alpha);
  const auto shift = static_cast<T>(beta);
  each(
      worker, e, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        const T identity = r == c ? 1 : 0;
        const T correction = scale * m(b, r, c) + shift * identity;
        e(b, r, c) = stages(b) == is_finished ? identity : correction;
      });
  if (worker.on_device() &&
      std::count(looking_iterations.begin(), looking_iterations.end(), iteration) == 0)
    return false;
  const double* found = worker.read(stages);
  return std::count(found, found + m.count, is_iterating) == 0;
}

/// result ← A^(−1/p), by the coupled Newton iteration (Guo and Higham 2006). It starts from X = I
/// and M = A, which is passed in `m` and overwritten.
///   E = ((p+1)·I − M)/p,   X ← X·E,   M ← Eᵖ·M
template <class T>
void coupled_newton(Worker& worker, Matrices<T> result, Matrices<T> m, int p) {
  const Worker::Frame frame(worker);
  const auto e = worker.take<T>(m);
  auto e_power = worker.take<T>(m);
  auto spare = worker.take<T>(m);
  auto x = worker.take<T>(m);
  set_identity(worker, x);
  const Numbers stages = worker.numbers(e.count);
  bool last = false;
  for (int iteration = 0; iteration < most_iterations && !last; ++iteration) {
    last = next_correction(worker, e, m, -1.0 / p, 1 + 1.0 / p, stages, iteration);
    replace(worker, x, x, e, spare);
    if (last) break;
    power(worker, e_power, e, p, spare);
    replace(worker, m, e_power, m, spare);
  }
  assign(worker, result, x);
}

/// The Denman-Beavers iteration, with Newton steps in place of its matrix inverses. From Y = A,
/// which is passed in `root`, and Z = I, it converges to Y = A^½ and Z = A^−½.
///   E = (3·I − Z·Y)/2,   Y ← Y·E,   Z ← E·Z
template <class T>
void denman_beavers(Worker& worker, Matrices<T> root, Matrices<T> inverse_root) {
  const Worker::Frame frame(worker);
  const auto e = worker.take<T>(root);
  auto spare = worker.take<T>(root);
  auto y = worker.take<T>(root);
  auto z = worker.take<T>(root);
  assign(worker, y, root);
  set_identity(worker, z);
  const Numbers stages = worker.numbers(e.count);
  bool last = false;
  for (int iteration = 0; iteration < most_iterations && !last; ++iteration) {
    multiply(worker, e, z, y);
    last = next_correction(worker, e, e, -0.5, 1.5, stages, iteration);
    replace(worker, y, y, e, spare);
    replace(worker, z, e, z, spare);
  }
  assign(worker, root, y);
  assign(worker, inverse_root, z);
}

}  // namespace

std::optional<Fraction> as_fraction(double value, int limit) {
  for (int denominator = 1; denominator <= limit; ++denominator) {
    const double numerator = std::round(value * denominator);
    if (numerator >= 1 && std::abs(numerator - value * denominator) <= 1e-6 * numerator)
      return Fraction{static_cast<int>(numerator), denominator};
  }
  return std::nullopt;
}

template <class T>
void iterate_root(Worker& worker, Matrices<T> x, Matrices<T> a, Fraction exponent,
                  bool by_square_roots, Numbers residuals) {
  const Worker::Frame frame(worker);
  auto rest = worker.take<T>(a);
  assign(worker, rest, a);
  int p = exponent.denominator;
  for (; by_square_roots && p % 2 == 0; p /= 2) denman_beavers(worker, rest, x);
  if (p > 1 || p == exponent.denominator) coupled_newton(worker, x, rest, p);

  auto spare = worker.take<T>(a);
  power(worker, rest, x, exponent.denominator, spare);
  multiply(worker, spare, rest, a);
  squared_distance(worker, residuals, spare, 1);
  power(worker, rest, x, exponent.numerator, spare);
  assign(worker, x, rest);
}

template void iterate_root(Worker&, Matrices<float>, Matrices<float>, Fraction, bool, Numbers);
template void iterate_root(Worker&, Matrices<double>, Matrices<double>, Fraction, bool, Numbers);

}  // namespace talweg::detail
