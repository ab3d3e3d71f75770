#pragma once

#include <talweg/communicator.hpp>

namespace talweg::detail {

/// Starts MPI if a launcher such as mpirun or srun has started this process, and returns all of its
/// ranks. Without a launcher, MPI would take long to start, and some login nodes forbid it.
Communicator join_launched_ranks();

/// Ends what `join_launched_ranks` has started.
void leave_launched_ranks();

/// Ends all of those ranks, which may be waiting for this one.
void abort_launched_ranks(int exit_code);

}  // namespace talweg::detail
