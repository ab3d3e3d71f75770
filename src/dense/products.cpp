// Products in the worker's precision. Where the library has no tensor cores for it, the operands
// are rounded as those would round them. That saves no time, but shows what accuracy to expect.

#include "dense/loops.hpp"
#include "dense/rounding.hpp"

namespace talweg::detail {
namespace {

std::int64_t elements_in(const Extent& extent) { return extent.count * extent.size(); }

// NOLINTNEXTLINE(readability-non-const-parameter): it is written through `to`
Matrices<float> rounded_copy(Worker& worker, Matrices<float> from, float* place) {
  const Matrices<float> to{from, place, from.size(), from.transposed};
  const ProductPrecision precision = worker.precision();
  each(
      worker, flat(to), KOKKOS_LAMBDA(Index b, Index, Index i) {
        to(b, i) = reinterpret_bits<float>(rounded_bits(from(b, i), precision));
      });
  return to;
}

float* spare_floats(Worker& worker, std::int64_t count) {
  return static_cast<float*>(worker.spare(Needs::of(count, sizeof(float))));
}

}  // namespace

template <class T>
void multiply(Worker& worker, Matrices<T> c, Matrices<T> a, Matrices<T> b, double alpha,
              double beta) {
  Routines<T>& routines = worker.routines<T>();
  if constexpr (std::is_same_v<T, float>) {
    if (worker.precision() != ProductPrecision::full) {
      if (routines.reduced_product(worker, c, a, b, T(alpha), T(beta), worker.precision())) return;
      float* place = spare_floats(worker, elements_in(a) + elements_in(b));
      a = rounded_copy(worker, a, place);
      b = rounded_copy(worker, b, place + elements_in(a));
    }
  }
  routines.product(worker, c, a, b, T(alpha), T(beta));
}

template <class T>
void gram(Worker& worker, Matrices<T> c, Matrices<T> a, double alpha, double beta) {
  Routines<T>& routines = worker.routines<T>();
  if constexpr (std::is_same_v<T, float>) {
    if (worker.precision() != ProductPrecision::full) {
      if (routines.reduced_product(worker, c, a, a.t(!a.transposed), T(alpha), T(beta),
                                   worker.precision()))
        return;
      a = rounded_copy(worker, a, spare_floats(worker, elements_in(a)));
    }
  }
  routines.gram(worker, c, a, T(alpha), T(beta));
}

template void multiply(Worker&, Matrices<float>, Matrices<float>, Matrices<float>, double, double);
template void multiply(Worker&, Numbers, Numbers, Numbers, double, double);
template void gram(Worker&, Matrices<float>, Matrices<float>, double, double);
template void gram(Worker&, Numbers, Numbers, double, double);

}  // namespace talweg::detail
