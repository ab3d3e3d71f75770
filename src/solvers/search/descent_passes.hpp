#pragma once

// The passes of a DescentSearch. An entry is "held" if it is on a bound and its gradient pushes
// outward, and ĝ is the gradient with zeros there. H₀ is a diagonal matrix: each entry's squared
// size over its weight. In the relative metric that size is the entry's own magnitude.
//
// A quasi-Newton history takes part through the pass's numbers: first the numbers of `count` of its
// vectors, and then a coefficient for each. All passes are collective.

#include "solvers/search/evaluation.hpp"

namespace talweg::detail {

/// The state vector that every descent has beside those of Vector. It holds the gradient of a kept
/// trial, or what the preconditioner is to multiply.
inline constexpr int work_vector = Vector::first_own;

/// What a step from the accepted point to the evaluated one has shown. y is the change of the
/// gradient, without the entries that have stayed on a bound.
struct MeasuredStep {
  enum Sum {
    path_slope = Evaluation::sums,  ///< along the direction, where no bound has ended the path
    gradient_square,                ///< ĝᵀH₀ĝ
    s_dot_y,
    s_dot_gradient,
    s_square,
    y_square,
    first_of_history  ///< each of the history's vectors times y, and times ĝ
  };
  enum Maximum { projected_gradient = Evaluation::maxima, maxima };
};

/// Inspects the evaluation, whose gradient is in the vector `gradient`, and measures the step.
/// Unless `s_vector` is negative, it stores s there and y in the next vector.
void measure_step(Vectors& vectors, int gradient, int s_vector, int count);

/// What form_direction does.
struct DirectionPlan {
  enum class Work {
    none,
    to_work,    ///< work ← q = ĝ + the history's terms
    by_metric,  ///< direction ← H₀·q, and then as `dots`
    dots,       ///< sum k is the history's vector k times the direction
  };

  Work work;
  int count = 0;
  bool is_relative = false;
  /// Unless it is Vector::gradient, the evaluated point is first accepted with this gradient.
  int gradient = Vector::gradient;
  bool is_start = false;  ///< whether that point's magnitudes become Vector::sizes
};

/// With Work::by_metric, sum `count` is the square of the history's first vector in H₀.
void form_direction(Vectors& vectors, const DirectionPlan& plan);

/// What finish_direction measures.
struct MeasuredDirection {
  enum Sum { slope, magnitude, sums };  ///< the latter is Σ |g·x| over the entries that move
  enum Maximum { move, move_over_scale, relative_step, maxima };
};

/// direction ← factor·direction + the history's terms. With `confines`, it is then 0 where an entry
/// is held, or where it points out of the box.
void finish_direction(Vectors& vectors, double factor, int count, bool confines);

/// The diagonal of H₀ at a point.
template <class Entries, class Point>
KOKKOS_FORCEINLINE_FUNCTION auto metric_of(const Entries& entries, const Point& at,
                                           bool is_relative) {
  const ParameterFacts& facts = entries.facts;
  auto metric = entries.all(square(facts.metric_factor));
  if (is_relative) {
    const double of_zero = 1e-9 * facts.current;  // a 0 has no magnitude, and must be able to move
    for (int i = 0; i < entries.size; ++i)
      metric[i] = square(facts.common_factor * (at.x[i] == 0 ? of_zero : at.x[i]));
  } else if (entries.has_scale_array()) {
    const auto scale = entries.scale();
    for (int i = 0; i < entries.size; ++i) metric[i] = square(facts.metric_factor * scale[i]);
  }
  if (!entries.has_weights()) return metric;
  const auto weight = entries.weights();
  for (int i = 0; i < entries.size; ++i) metric[i] /= weight[i];
  return metric;
}

}  // namespace talweg::detail
