#include "dense/scattered.hpp"

#include "dense/loops.hpp"

namespace talweg::detail {

template <class T>
void copy_scattered(Worker& worker, Matrices<T> batch, Matrices<T*> places, bool inwards) {
  each(
      worker, flat(batch), KOKKOS_LAMBDA(Index b, Index, Index i) {
        inwards ? batch(b, i) = places(b)[i] : places(b)[i] = batch(b, i);
      });
}

template void copy_scattered(Worker&, Matrices<float>, Matrices<float*>, bool);
template void copy_scattered(Worker&, Matrices<double>, Matrices<double*>, bool);

}  // namespace talweg::detail
