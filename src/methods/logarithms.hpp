#pragma once

#include "methods/solver.hpp"

namespace talweg::detail {

/// Returns the solver's stepper, inside one that shows it logarithms in place of some entries.
///
/// The unknown of such an entry is u = 1 + log(x/x₀), where x₀ is its start. So a run does not
/// depend on the entry's unit, the start is exact, and u has about the size 1 that is also its
/// scale. The caller's arrays, bounds and derivatives stay in the caller's units.
std::unique_ptr<Stepper> make_logarithmic_stepper(const Executor& executor, Solver& solver,
                                                  std::vector<Batch> batches);

}  // namespace talweg::detail
