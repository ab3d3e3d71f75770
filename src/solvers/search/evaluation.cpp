#include "solvers/search/evaluation.hpp"

#include <cmath>

#include "solvers/search/passes.hpp"

namespace talweg::detail {

Sample Evaluation::sample(int function, double before) const {
  const Function& own = functions[function];
  const double change = is_finite ? values[function] - before : StepReport::unknown;
  return {relative_step, change, own.slope_before,
          has_derivatives ? own.slope_after : own.slope_before};
}

Sample Evaluation::lagrangian(const std::vector<double>& multipliers,
                              const std::vector<double>& before) const {
  Sample sum{relative_step, 0, 0, 0};
  for (int k = 0; k < length(functions); ++k) {
    const Sample own = sample(k, before[k]);
    sum.change += multipliers[k] * own.change;
    sum.by_first_slope += multipliers[k] * own.by_first_slope;
    sum.by_last_slope += multipliers[k] * own.by_last_slope;
  }
  return sum;
}

void Evaluation::inspect(Vectors& vectors, const BoundConstraints& constraints) {
  static const std::string label = "talweg::search::inspect";
  vectors.run(label, InspectEvaluation{has_derivatives}, sums * vectors.functions(), maxima);
  read_sums(vectors, constraints);
}

void Evaluation::read_sums(const Vectors& vectors, const BoundConstraints& constraints) {
  is_finite = true;
  for (int k = 0; k < vectors.functions(); ++k) {
    Function& function = functions[k];
    const auto sum = [&](int slot) { return vectors.sum(k * sums + slot); };
    const bool is_linear = k > 0 && constraints[k - 1].is_linear;
    if (is_linear) values[k] = sum(linear_value);
    function.slope_before = sum(before_sum);
    function.slope_after = is_linear ? function.slope_before : sum(after_sum);
    function.magnitude = sum(magnitude_sum);
    function.guessed_slope = sum(guessed_sum);
    is_finite = is_finite && std::isfinite(values[k]) && std::isfinite(function.magnitude);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i)
    parameters[i] = {vectors.largest(largest_most, i), vectors.largest(width_most, i)};
  outside = vectors.largest(outside_most);
  accepted_outside = vectors.largest(accepted_outside_most);
  relative_step = vectors.largest(step_most);
  is_boxed = vectors.largest(width_most) < no_bound;
}

}  // namespace talweg::detail
