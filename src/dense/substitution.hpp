#pragma once

#include "dense/worker.hpp"

namespace talweg::detail {

/// b ← (L·Lᵀ)⁻¹·b, for lower triangular matrices L and one row b for each.
void solve_with_factor(Worker& worker, Matrices<double> l, Matrices<double> b);

}  // namespace talweg::detail
