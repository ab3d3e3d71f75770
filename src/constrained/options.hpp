#pragma once

#include "algebra/solver_options.hpp"

namespace talweg::detail {

/// The options of every solver that takes constraints.
struct ConstrainedOptions : SolverOptions {
  using SolverOptions::SolverOptions;
  double constraint_tolerance = declare(
      Option::real("constraint_tolerance", automatic, below_one,
                   "A constraint is met if changing the entries by this share of their size could "
                   "remove its violation. `auto` is 1e-8, or 1e-5 in float"));
  double optimality_tolerance =
      declare(Option::real("optimality_tolerance", automatic, below_one,
                           "Converged once the constraints' gradients balance the objective's to "
                           "this share; 0 turns it off. `auto` is the method's own default, "
                           "which widens up to 100 times in a long run"));
};

}  // namespace talweg::detail
