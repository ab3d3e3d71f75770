#pragma once

// The state that a solver has declared, in a checkpoint.

#include <functional>

#include "algebra/state_record.hpp"
#include "checkpoint/contents.hpp"

namespace talweg::detail {

/// Adds the records to the shared ones. Collective.
void store_solver_state(const Executor& executor, const Comm& comm,
                        const std::vector<StateRecord>& state, bool by_rank, Contents& contents);

/// Checks the file's shared records against the solver's, and tells the reader where their arrays
/// go. Nothing changes yet. The function that it returns completes the load, once the arrays have
/// been read.
std::function<void()> prepare_to_load_solver_state(const Executor& executor, const Comm& comm,
                                                   const std::vector<StateRecord>& state,
                                                   Contents& contents);

}  // namespace talweg::detail
