#include "dense/basics.hpp"

#include "dense/loops.hpp"

namespace talweg::detail {

// The copy goes tile by tile, so that the transposed reads stay in the cache.
template <class T>
void mirror(Worker& worker, Matrices<T> a) {
  constexpr Index edge = 16;
  const Index tiles = divide_up(a.rows, edge);
  each(
      worker, {a.count, tiles * tiles, edge * edge}, KOKKOS_LAMBDA(Index b, Index tile, Index k) {
        if (tile / tiles > tile % tiles) return;
        const Index r = tile / tiles * edge + k / edge;
        const Index c = tile % tiles * edge + k % edge;
        if (r < c && c < a.columns) a(b, r, c) = a(b, c, r);
      });
}

void add_partials(Worker& worker, const Numbers& totals, const Numbers& partials) {
  if (worker.on_device()) {
    return launch_teams(*worker.launcher(), worker.label(), totals.count,
                        SumOnDevice<Numbers>{partials, partials, totals, partials.columns});
  }
  each(
      worker, once_each(totals), KOKKOS_LAMBDA(Index b, Index, Index) {
        double total = 0;
        for (Index part = 0; part < partials.columns; ++part) total += partials(b, part);
        totals(b) = total;
      });
}

template <class To, class From>
void assign(Worker& worker, Matrices<To> to, Matrices<From> from) {
  if (static_cast<void*>(to.data) == from.data) return;
  each(
      worker, flat(to),
      KOKKOS_LAMBDA(Index b, Index, Index i) { to(b, i) = static_cast<To>(from(b, i)); });
}

template <class T>
void scale_and_shift(Worker& worker, Matrices<T> to, Matrices<T> from, double alpha, double beta) {
  const auto scale = static_cast<T>(alpha);
  const auto shift = static_cast<T>(beta);
  each(
      worker, flat(to), KOKKOS_LAMBDA(Index b, Index, Index i) { to(b, i) = scale * from(b, i); });
  each(
      worker, {to.count, 1, to.rows},
      KOKKOS_LAMBDA(Index b, Index, Index i) { to(b, i, i) += shift; });
}

template <class T>
void set_identity(Worker& worker, Matrices<T> a) {
  each(
      worker, a, KOKKOS_LAMBDA(Index b, Index r, Index c) { a(b, r, c) = r == c ? 1 : 0; });
}

template <class T>
void squared_distance(Worker& worker, Numbers totals, Matrices<T> a, double shift) {
  sum(
      worker, totals, shift == 0 ? flat(a) : a, KOKKOS_LAMBDA(Index b, Index r, Index c) {
        return square(a(b, r, c) - (r == c ? shift : 0));
      });
}

template <class T>
Numbers traces(Worker& worker, Matrices<T> a) {
  const Numbers totals = worker.numbers(a.count);
  sum(
      worker, totals, a.row(0),
      KOKKOS_LAMBDA(Index b, Index, Index i) { return double{a(b, i, i)}; });
  return totals;
}

template <class T>
void full_gram(Worker& worker, Matrices<T> c, Matrices<T> a) {
  // On a small matrix, computing only one triangle saves less time than mirroring it costs.
  if (c.rows < 256 || worker.on_device()) return multiply(worker, c, a, a.t(!a.transposed));
  gram(worker, c, a);
  mirror(worker, c);
}

template <class T>
void sort_rows(Worker& worker, Matrices<T> to, Matrices<T> from, Matrices<T> keys) {
  const Worker::Frame frame(worker);
  const Index n = from.rows;
  const auto places = worker.take<std::int32_t>(keys);
  const auto unsorted = worker.take<T>(keys);
  assign(worker, unsorted, keys);
  // Each key finds its place by counting the keys that sort before it, which needs no communication
  // between threads. NaNs sort first, so that every place is filled exactly once.
  each(
      worker, keys, KOKKOS_LAMBDA(Index b, Index, Index i) {
        const T own = unsorted(b, i);
        std::int32_t place = 0;
        for (Index j = 0; j < n; ++j) {
          const T other = unsorted(b, j);
          // NOLINTBEGIN(misc-redundant-expression): tests for NaN
          const bool tie = other == own || (other != other && own != own);
          place += (tie ? j < i : other < own || other != other) ? 1 : 0;
          // NOLINTEND(misc-redundant-expression)
        }
        places(b, i) = place;
        keys(b, place) = own;
      });
  each(
      worker, from,
      KOKKOS_LAMBDA(Index b, Index r, Index c) { to(b, places(b, r), c) = from(b, r, c); });
}

#define TALWEG_INSTANTIATE(T)                                                       \
  template void assign(Worker&, Matrices<T>, Matrices<float>);                      \
  template void assign(Worker&, Matrices<T>, Matrices<double>);                     \
  template void scale_and_shift(Worker&, Matrices<T>, Matrices<T>, double, double); \
  template void mirror(Worker&, Matrices<T>);                                       \
  template void set_identity(Worker&, Matrices<T>);                                 \
  template void squared_distance(Worker&, Numbers, Matrices<T>, double);            \
  template Numbers traces(Worker&, Matrices<T>);                                    \
  template void full_gram(Worker&, Matrices<T>, Matrices<T>);                       \
  template void sort_rows(Worker&, Matrices<T>, Matrices<T>, Matrices<T>);
TALWEG_INSTANTIATE(float)
TALWEG_INSTANTIATE(double)
#undef TALWEG_INSTANTIATE

}  // namespace talweg::detail
