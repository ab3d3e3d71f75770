#pragma once

#include <talweg/least_squares.hpp>

#include "methods/gauss_newton/state.hpp"

namespace talweg::detail {

/// Implements Optimizer::uncertainty, for the model at the accepted point. Collective.
Uncertainty find_uncertainty(Fit& fit, const BoundRows& rows);

}  // namespace talweg::detail
