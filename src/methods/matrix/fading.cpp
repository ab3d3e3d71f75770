#include "methods/matrix/fading.hpp"

#include <limits>

#include "dense/basics.hpp"
#include "dense/loops.hpp"

namespace talweg::detail {

template <class T>
void fade_blocks(Worker& worker, Matrices<T> states, Matrices<T> gradients) {
  const Worker::Frame frame(worker);
  const Numbers squares = worker.numbers(states.count);
  squared_distance(worker, squares, gradients, 0);
  const double tiny = 1e18 * std::numeric_limits<T>::min();
  const Fading<T> fading;
  each(
      worker, states, KOKKOS_LAMBDA(Index b, Index, Index i) {
        states(b, i) = fading(states(b, i), squares(b) < tiny && squares(b) > 0 ? T(1) : T(0));
      });
}

template void fade_blocks(Worker&, Matrices<float>, Matrices<float>);
template void fade_blocks(Worker&, Numbers, Numbers);

}  // namespace talweg::detail
