#include "dense/root_iterations.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "dense/basics.hpp"

namespace talweg::detail {
namespace {

constexpr int most_iterations = 100;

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

/// Whether one more step is enough for the whole batch. A step doubles the number of digits to
/// which M equals I, so each matrix must either have ‖M − I‖² ≤ ε or have diverged.
template <class T>
bool nearly_done(Worker& worker, Matrices<T> m) {
  const Worker::Frame frame(worker);
  const Numbers errors = worker.numbers(m.count);
  squared_distance(worker, errors, m, 1);
  const double* squares = worker.read(errors);
  return std::none_of(squares, squares + m.count, [](double error) {
    return std::isfinite(error) && error > std::numeric_limits<T>::epsilon();
  });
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
  bool last = false;
  for (int iteration = 0; iteration < most_iterations && !last; ++iteration) {
    last = nearly_done(worker, m);
    scale_and_shift(worker, e, m, -1.0 / p, 1 + 1.0 / p);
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
  bool last = false;
  for (int iteration = 0; iteration < most_iterations && !last; ++iteration) {
    multiply(worker, e, z, y);
    last = nearly_done(worker, e);
    scale_and_shift(worker, e, e, -0.5, 1.5);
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
