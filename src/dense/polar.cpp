#include "dense/polar.hpp"

#include <cmath>

#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {
namespace {

/// A tall matrix is processed as Xᵀ, whose Gram matrix is the smaller one.
bool is_tall(const Extent& x) { return x.rows > x.columns; }

template <class T>
Matrices<T> take_square(Worker& worker, const Matrices<T>& x) {
  const Index side = std::min(x.rows, x.columns);
  return worker.take<T>({x.count, side, side});
}

/// to ← gain·P·X, for a symmetric P.
template <class T>
void apply(Worker& worker, Matrices<T> to, Matrices<T> p, Matrices<T> x, double gain) {
  multiply(worker, to, is_tall(x) ? x : p, is_tall(x) ? p : x, gain);
}

/// The map x(a + bx²)/(1 + cx²) that lifts [least, 1] furthest, and stays at or below 1.
struct HalleyWeights {
  double a, b, c;

  explicit HalleyWeights(double least) {
    const double l2 = least * least;
    const double d = std::cbrt(4 * (1 - l2) / (l2 * l2));
    const double root = std::sqrt(1 + d);
    a = root + std::sqrt(8 - 4 * d + 8 * (2 - l2) / (l2 * root)) / 2;
    b = (a - 1) * (a - 1) / 4;
    c = a + b - 1;
  }

  double operator()(double x) const { return x * (a + b * x * x) / (1 + c * x * x); }
};

/// The squares of the factors that make ‖XXᵀ‖ equal to ‖X‖², for X's Gram matrix A. No singular
/// value then exceeds ‖X‖, but a flat spectrum has come much nearer to it.
template <class T>
Numbers squared_stretches(Worker& worker, Matrices<T> a) {
  const Numbers stretches = traces(worker, a);
  const Numbers squares = worker.numbers(a.count);
  squared_distance(worker, squares, a, 0);
  each(
      worker, stretches, KOKKOS_LAMBDA(Index b, Index, Index) {
        stretches(b) = squares(b) > 0 ? stretches(b) / sqrt(squares(b)) : 0;
      });
  return stretches;
}

/// A ← slope·A + shift·I, with each matrix's own numbers. A slope of 0 also drops any NaN.
template <class T>
void map_each(Worker& worker, Matrices<T> a, Matrices<T> slopes, Matrices<T> shifts) {
  each(
      worker, flat(a), KOKKOS_LAMBDA(Index b, Index, Index i) {
        const T entry = a(b, i);
        a(b, i) = slopes(b) * (slopes(b) == 0 ? T(0) : entry);
      });
  each(
      worker, a.row(0), KOKKOS_LAMBDA(Index b, Index, Index i) { a(b, i, i) += shifts(b); });
}

/// Replaces X's Gram matrix A by the P for which P·X is a Halley step from s·X. `stretches` has s².
///   P = s·[(b/c)·I + (a − b/c)·(I + c·s²·A)⁻¹].
/// If rounding has left that matrix indefinite, P is s·I, and the step is left out.
template <class T>
void form_halley_step(Worker& worker, Matrices<T> a, Numbers stretches, HalleyWeights weights) {
  const Worker::Frame frame(worker);
  const auto slopes = worker.take<T>(once_each(a));
  const auto shifts = worker.take<T>(once_each(a));
  each(
      worker, slopes, KOKKOS_LAMBDA(Index b, Index, Index) {
        slopes(b) = static_cast<T>(weights.c * stretches(b));
        shifts(b) = 1;
      });
  map_each(worker, a, slopes, shifts);
  worker.routines<T>().cholesky(worker, a);
  worker.routines<T>().invert_cholesky(worker, a);
  mirror(worker, a);
  each(
      worker, slopes, KOKKOS_LAMBDA(Index b, Index, Index) {
        const bool has_inverse = a(b, a.size() - 1) > 0;
        const double stretch = sqrt(stretches(b));
        const double constant = weights.b / weights.c;
        slopes(b) = static_cast<T>(has_inverse ? stretch * (weights.a - constant) : 0);
        shifts(b) = static_cast<T>(has_inverse ? stretch * constant : stretch);
      });
  map_each(worker, a, slopes, shifts);
}

/// Replaces A by the P of the cubic that keeps [least, 1] nearest to 1.
template <class T>
void form_cubic_step(Worker& worker, Matrices<T> a, double least) {
  const double alpha = std::sqrt(3 / (1 + least + least * least));
  const double cube = alpha * alpha * alpha;
  const double beta = 4 / (2 + least * (least + 1) * cube);
  scale_and_shift(worker, a, a, -0.5 * beta * cube, 1.5 * beta * alpha);
}

/// A² ← aI + bA + cA².
template <class T>
void form_quintic_step(Worker& worker, Matrices<T> squared, Matrices<T> plain,
                       const Quintic& quintic) {
  const auto linear = static_cast<T>(quintic.b);
  const auto quadratic = static_cast<T>(quintic.c);
  const auto constant = static_cast<T>(quintic.a);
  each(
      worker, flat(plain), KOKKOS_LAMBDA(Index b, Index, Index i) {
        squared(b, i) = linear * plain(b, i) + quadratic * squared(b, i);
      });
  each(
      worker, plain.row(0),
      KOKKOS_LAMBDA(Index b, Index, Index i) { squared(b, i, i) += constant; });
}

}  // namespace

template <class T>
void iterate_quintic(Worker& worker, Matrices<T> to, Matrices<T> other, std::int64_t steps,
                     const Quintic& quintic, double gain) {
  const Worker::Frame frame(worker);
  const auto a = take_square(worker, to);
  const auto p = take_square(worker, to);
  for (Index left = steps; left > 0; --left) {
    const auto x = left % 2 == 0 ? to : other;
    full_gram(worker, a, x.t(is_tall(x)));
    full_gram(worker, p, a.t());
    form_quintic_step(worker, p, a, quintic);
    apply(worker, left % 2 == 0 ? other : to, p, x, left == 1 ? gain : 1);
  }
}

template <class T>
void iterate_halley(Worker& worker, Matrices<T> x, Matrices<T> other, std::int64_t steps,
                    double gain) {
  const Worker::Frame frame(worker);
  const Worker::PrecisionScope full(worker, ProductPrecision::full);
  const auto a = take_square(worker, x);
  // The least singular value that is lifted. In float, rounding would swamp a smaller one.
  const double least = steps == 1 ? 1e-3 : 3e-5;
  const HalleyWeights first(least);
  full_gram(worker, a, x.t(is_tall(x)));
  const Numbers stretches = squared_stretches(worker, a);
  form_halley_step(worker, a, stretches, first);
  apply(worker, other, a, x, 1);

  full_gram(worker, a, other.t(is_tall(x)));
  if (steps == 1) {
    form_cubic_step(worker, a, first(least));
  } else {
    set_identity(worker, stretches);
    form_halley_step(worker, a, stretches, HalleyWeights(first(least)));
  }
  apply(worker, x, a, other, gain);
}

#define TALWEG_INSTANTIATE(T)                                                                    \
  template void iterate_quintic(Worker&, Matrices<T>, Matrices<T>, std::int64_t, const Quintic&, \
                                double);                                                         \
  template void iterate_halley(Worker&, Matrices<T>, Matrices<T>, std::int64_t, double);
TALWEG_INSTANTIATE(float)
TALWEG_INSTANTIATE(double)
#undef TALWEG_INSTANTIATE

}  // namespace talweg::detail
