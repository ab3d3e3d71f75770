#include "kernels/sum_each.hpp"

namespace talweg::detail {

template <class T>
void add_batch_exactly(ExactSum& sum, const T* roots, std::int64_t count) {
  run_vectorized(
      [&] { add_squares_exactly(PrivateDigits{sum.digits}, roots, static_cast<int>(count)); });
}

template void add_batch_exactly(ExactSum&, const float*, std::int64_t);
template void add_batch_exactly(ExactSum&, const double*, std::int64_t);

}  // namespace talweg::detail
