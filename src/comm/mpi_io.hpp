#pragma once

// The MPI functions that checkpoints need and that Comm does not provide.

#include <string>
#include <utility>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

/// The keys and values of an MPI_Info.
using Hints = std::vector<std::pair<std::string, std::string>>;

/// Reads the hints from an MPI_Info, which is given as a Fortran handle.
Hints hints_of(int fortran_info);

/// Creates an empty file through MPI-IO on this process alone, to apply the hints that take effect
/// only at creation, such as striping. Does nothing if there are no hints or MPI is not running.
void create_with_hints(const std::string& path, const Hints& hints);

/// Whether MPI is running with more than one rank.
bool has_peers();

#ifdef TALWEG_ENABLE_MPI
/// The communicator behind a Comm of several ranks.
MPI_Comm native_handle(const Comm& comm);

std::shared_ptr<MPI_Info> make_info(const Hints& hints);
#endif

}  // namespace talweg::detail
