#pragma once

#include <cmath>

#include "solvers/vectors/vectors.hpp"

namespace talweg::detail {

/// How near the accepted point is to a solution, given multipliers and the next step. r is the
/// gradient of the Lagrangian. An entry's room is how far it can move against r before it meets a
/// bound, but at most its size.
struct Outlook {
  enum Sum { gap_sum, terms_sum, squares_sum, sums };
  enum Maximum { step_maximum, length_maximum, cap_maximum, gradient_maximum, maxima };

  double gap = 0;    ///< Σ |r|·room, which is what a linear model could still gain
  double terms = 0;  ///< the same sum, if the objective's and the constraints' parts did not cancel
  double gradient_norm = 0,
         projected_gradient = 0;  ///< the 2-norm and largest entry of r, projected
  double relative_step =
      0;              ///< the step's largest move of an entry, as a share of its present magnitude
  double length = 0;  ///< its largest move, as a share of the entry's size
  double cap = 0;     ///< its largest move, as a share of `max_step`

  Outlook() = default;

  /// After a pass that has called `look_out`.
  explicit Outlook(const Vectors& vectors)
      : gap(vectors.sum(gap_sum)),
        terms(vectors.sum(terms_sum)),
        gradient_norm(std::sqrt(vectors.sum(squares_sum))),
        projected_gradient(vectors.largest(gradient_maximum)),
        relative_step(vectors.largest(step_maximum)),
        length(vectors.largest(length_maximum)),
        cap(vectors.largest(cap_maximum)) {}
};

}  // namespace talweg::detail
