#pragma once

// Whether the methods can take what the caller has declared. Ranks that agree on their options and
// parameters throw alike.

#include "problem/problem.hpp"

namespace talweg::detail {

/// Throws if a method lacks a capability that the problem needs.
void check_capabilities(Problem& problem);

/// Refuses the step after `completed` ones if a method that works on layers has none.
void check_has_layers(Problem& problem, std::int64_t completed);

}  // namespace talweg::detail
