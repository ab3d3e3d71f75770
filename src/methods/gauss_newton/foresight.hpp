#pragma once

#include "methods/gauss_newton/columns.hpp"

namespace talweg::detail {

/// Implements Stepper::foresee. Beside a trial come the differences that its acceptance would
/// need, and the shorter trials that its rejection would.
void foresee_fit(Fit& fit, JacobianColumns& columns, const std::function<bool()>& visit);

}  // namespace talweg::detail
