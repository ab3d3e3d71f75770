#pragma once

// Checks that the methods support what the caller has declared. If the ranks agree on their options
// and parameters, a check fails on all ranks or on none.

#include "problem/problem.hpp"

namespace talweg::detail {

/// Throws if a method lacks a capability that the problem needs.
void check_capabilities(Problem& problem);

/// Refuses the step if a method works on layers and no layer has been added. `completed` is the
/// number of steps so far.
void check_has_layers(Problem& problem, std::int64_t completed);

/// Throws unless the parameter is replicated whole, as `user` needs for a Jacobian's columns.
void check_replicated(const Problem& problem, const Entry& entry, std::string_view user);

/// Throws unless the method is one for least squares, as `call` needs.
void check_fits_rows(const Problem& problem, std::string_view call);

}  // namespace talweg::detail
