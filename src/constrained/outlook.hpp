#pragma once

#include <cmath>

#include "constrained/planes.hpp"

namespace talweg::detail {

/// How near the accepted point is to a solution, given multipliers and the next step. r is the
/// gradient of the Lagrangian. An entry's room is how far it can move against r before it meets a
/// bound, but at most its size.
struct Outlook {
  enum Sum { gap_sum, terms_sum, squares_sum, sums };
  enum Maximum { reach_maximum, length_maximum, cap_maximum, gradient_maximum };

  double gap = 0;    ///< Σ |r|·room, which is what a linear model could still gain
  double terms = 0;  ///< the same sum, if the objective's and the constraints' parts did not cancel
  double gradient_norm = 0,
         projected_gradient = 0;  ///< the 2-norm and largest entry of r, projected
  double reach = 0;   ///< the step's largest move of an entry, as a share of its present magnitude
  double length = 0;  ///< its largest move, as a share of the entry's size
  double cap = 0;     ///< its largest move, as a share of `max_step`

  Outlook() = default;

  /// After a pass that has called `look_out`.
  explicit Outlook(const Planes& planes)
      : gap(planes.sum(gap_sum)),
        terms(planes.sum(terms_sum)),
        gradient_norm(std::sqrt(planes.sum(squares_sum))),
        projected_gradient(planes.largest(gradient_maximum)),
        reach(planes.largest(reach_maximum)),
        length(planes.largest(length_maximum)),
        cap(planes.largest(cap_maximum)) {}
};

}  // namespace talweg::detail
