// The reflection Hₖ = I − τₖ·vₖᵀ·vₖ zeroes row k of A·H₀·…·Hₖ₋₁ to the right of the diagonal. Then
// Q = Hₙ₋₁·…·H₀. Entry k of the row vₖ is 1, so that a permutation comes out without rounding.
//
// The rows are taken a panel at a time. The product of a panel's reflections is I − Vᵀ·Y, where V
// holds the vₖ, and row k of Y is τₖ·vₖ after the panel's later reflections (Bischof and Van Loan
// 1987, "The WY representation for products of Householder matrices"). So the other rows need only
// two matrix products.

#include "dense/householder.hpp"

#include "dense/basics.hpp"
#include "dense/crews.hpp"

namespace talweg::detail {
namespace {

constexpr int panel_rows = 32;

/// A sum along a row is split into this many interleaved parts, whatever the size of the crew.
constexpr int norm_parts = 32;
constexpr int dot_parts = 8;

/// Fills the rows [first, end) of `v`, and turns those of `rows` into the rows of Y.
template <class T>
struct FactorPanel {
  Matrices<T> rows, v;
  Matrices<T> dots;  ///< for each row of the panel, the parts of its product with vₖ
  Numbers parts;     ///< row 0 has the parts of a largest entry, and row 1 those of a sum
  int first, end;

  template <class Crew>
  KOKKOS_FUNCTION void operator()(const Crew& crew, Index b) const {
    for (int k = first; k < end; ++k) {
      find_reflection(crew, b, k);
      reflect_other_rows(crew, b, k);
    }
  }

  /// The row is divided by its largest entry first, so that its squares neither overflow nor
  /// vanish.
  template <class Crew>
  KOKKOS_FUNCTION void find_reflection(const Crew& crew, Index b, int k) const {
    const int n = static_cast<int>(rows.columns);
    crew.each(norm_parts, [&](int part) {
      double own = 0;
      for (int c = k + part; c < n; c += norm_parts)
        own = at_least<double>(fabs(rows(b, k, c)), own);
      parts(b, 0, part) = own;
    });
    double largest = 0;
    for (int part = 0; part < norm_parts; ++part) largest = at_least(parts(b, 0, part), largest);
    const double unit = largest > 0 ? largest : 1;
    double head = rows(b, k, k) / unit;
    crew.each(norm_parts, [&](int part) {
      double own = 0;
      for (int c = k + 1 + part; c < n; c += norm_parts) own += square(rows(b, k, c) / unit);
      parts(b, 1, part) = own;
    });
    double tail = 0;
    for (int part = 0; part < norm_parts; ++part) tail += parts(b, 1, part);
    head += (head < 0 ? -1 : 1) * sqrt(square(head) + tail);
    if (largest == 0) head = 1;
    const double tau = 2 / (1 + tail / square(head));
    crew.each(n, [&](int c) {
      const double entry = c < k ? 0 : c == k ? 1 : rows(b, k, c) / unit / head;
      v(b, k, c) = static_cast<T>(entry);
      rows(b, k, c) = static_cast<T>(tau * entry);
    });
  }

  template <class Crew>
  KOKKOS_FUNCTION void reflect_other_rows(const Crew& crew, Index b, int k) const {
    const int n = static_cast<int>(rows.columns);
    const int items = (end - first) * dot_parts;
    crew.each(items, [&](int item) {
      const int r = first + item / dot_parts;
      T dot = 0;
      for (int c = k + item % dot_parts; c < n; c += dot_parts) dot += rows(b, r, c) * v(b, k, c);
      dots(b, item) = dot;
    });
    crew.each(items, [&](int item) {
      const int r = first + item / dot_parts;
      if (r == k) return;
      T dot = 0;
      for (int part = 0; part < dot_parts; ++part) dot += dots(b, r - first, part);
      for (int c = k + item % dot_parts; c < n; c += dot_parts)
        rows(b, r, c) -= dot * rows(b, k, c);
    });
  }
};

/// X ← X·(I − Lᵀ·R).
template <class T>
void reflect_by_panel(Worker& worker, Matrices<T> x, Matrices<T> left, Matrices<T> right) {
  if (x.rows == 0) return;
  const Worker::Frame frame(worker);
  const auto components = worker.take<T>({x.count, x.rows, left.rows});
  multiply(worker, components, x, left.t());
  multiply(worker, x, components, right, -1, 1);
}

}  // namespace

template <class T>
void orthonormalize_by_householder(Worker& worker, Matrices<T> a) {
  const Worker::Frame frame(worker);
  const int n = static_cast<int>(a.rows);
  const auto y = worker.take<T>(a);
  const auto v = worker.take<T>(a);
  const auto dots = worker.take<T>({a.count, panel_rows, dot_parts});
  const Numbers parts = worker.take<double>({a.count, 2, norm_parts});
  assign(worker, y, a);
  for (int first = 0; first < n; first += panel_rows) {
    const int end = std::min(first + panel_rows, n);
    with_crews(worker, a.count, FactorPanel<T>{y, v, dots, parts, first, end});
    reflect_by_panel(worker, y.band(end, n), v.band(first, end), y.band(first, end));
  }
  set_identity(worker, a);
  for (int first = (n - 1) / panel_rows * panel_rows; first >= 0; first -= panel_rows) {
    const int end = std::min(first + panel_rows, n);
    reflect_by_panel(worker, a.band(first, n), y.band(first, end), v.band(first, end));
  }
}

std::int64_t householder_bytes(std::int64_t side, std::int64_t element_bytes) {
  return 2 * Needs::of(side * side, element_bytes) +
         Needs::of((side + dot_parts) * panel_rows, element_bytes) + 2 * Needs::of(norm_parts);
}

template void orthonormalize_by_householder(Worker&, Matrices<float>);
template void orthonormalize_by_householder(Worker&, Matrices<double>);

}  // namespace talweg::detail
