#pragma once

// The passes that set Vector::evaluated, or aim a probe. All are collective.

#include "solvers/convergence/check.hpp"
#include "solvers/vectors/vectors.hpp"

namespace talweg::detail {

/// Sets it to accepted + step·direction, within the bounds and `max_step`.
void move_along(Vectors& vectors, double step);

/// A hash of the point that move_along would give. It is never 0.
double hash_of_move(Vectors& vectors, double step);

/// Sets it to the nearest point within the bounds of the vector `from`.
void project(Vectors& vectors, int from);

/// Sets Vector::direction to a ProbeLine. An entry is balanced if the constraints leave at most
/// `balanced_share` of their own pull.
ProbeLine::Aim aim_probe(Vectors& vectors, ProbeLine::Entries which,
                         const std::vector<double>& multipliers, double balanced_share,
                         double least_slope);

}  // namespace talweg::detail
