#pragma once

// L-BFGS among an optimizer's parameters, and in its checkpoints.

#include <functional>

#include "checkpoint/contents.hpp"
#include "problem/parameter_set.hpp"

namespace talweg::detail {

inline bool is_searching(const Settings& settings) { return settings.choice("method") == "lbfgs"; }

/// Throws unless L-BFGS has all of the optimizer or none of it, and the arrays that it needs.
void check_search(ParameterSet& parameters);

/// What the caller's preconditioner gets. The entries need their state.
std::map<std::string, ProductArrays> preconditioner_arrays(const std::vector<Entry*>& entries);

void store_search(Search& search, Contents& contents);

/// Brings the numbers of a search from version 1 of its state to the present one.
void upgrade_search(Contents& contents);

/// Whether the file's values are a trial point, and its arrays `accepted` the answer so far.
bool holds_trial_point(const Contents& contents);

/// Fills a new search from the file. Its products come when that is read.
void direct_search(Search& search, const Settings& settings, Contents& contents);

}  // namespace talweg::detail
