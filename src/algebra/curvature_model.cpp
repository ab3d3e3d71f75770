#include "algebra/curvature_model.hpp"

#include <cmath>

namespace talweg::detail {

void SearchWorkspace::measure_gradient(bool is_freed) {
  if (!is_freed) kernels.run(SearchPass::free_part);
  vectors.start_largest({Vector::direction});
  if (!sizes.is_uniform()) kernels.run(SearchPass::scale_work);
  const double square =
      vectors.dot(Vector::work, sizes.is_uniform() ? Vector::work : Vector::direction);
  state.gradient_norm = std::sqrt(square) / sizes.common_factor();
  state.projected_gradient = vectors.finish_largest();
}

bool SearchWorkspace::measure_direction() {
  sizes.finish_measuring();
  if (!sizes.adopt_new_sizes() || state.last_length == 0) return false;
  state.last_length = 1;
  return true;
}

double SearchWorkspace::steepest_descent_step(double slope) {
  if (state.last_length == 0)
    return sizes.first_step(stopping->options().first_step, state.best, slope);
  return std::max(state.last_length / sizes.length(),
                  100 * sizes.least_step());  // well above rounding
}

}  // namespace talweg::detail
