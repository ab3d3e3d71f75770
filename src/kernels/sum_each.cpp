#include "kernels/sum_each.hpp"

namespace talweg::detail {

void add_batch_exactly(ExactSum& sum, const double* terms, std::int64_t count) {
  run_vectorized([&] { add_exactly(PrivateDigits{sum.digits}, terms, static_cast<int>(count)); });
}

}  // namespace talweg::detail
