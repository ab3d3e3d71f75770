#pragma once

// Each function brings a solver's state from an earlier release up to the method's `state_version`.
// The run keeps its point, its history and its options. The numbers that it lacks get the values of
// a new solver, and the state arrays that it lacks are zeros.

#include "checkpoint/contents.hpp"
#include "methods/method.hpp"

namespace talweg::detail {

/// Returns the version that the state had, or 0 if the file has none that is earlier.
std::int64_t upgrade_solver(Contents& contents, const Method& method);

void upgrade_descent(Contents& contents, const Method& method);
void upgrade_constrained(Contents& contents, const Method& method);

}  // namespace talweg::detail
