#pragma once

// What checkpoints need of MPI beyond a Comm.

#include <string>
#include <utility>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

/// The keys and values of an MPI_Info.
using Hints = std::vector<std::pair<std::string, std::string>>;

/// From a Fortran handle.
Hints hints_of(int fortran_info);

/// Creates an empty file from this process, for the hints that count only then, as striping does.
void create_with_hints(const std::string& path, const Hints& hints);

/// Whether MPI is running with more than one rank.
bool has_peers();

#ifdef TALWEG_ENABLE_MPI
/// The communicator behind a Comm of several ranks.
MPI_Comm native_handle(const Comm& comm);

std::shared_ptr<MPI_Info> make_info(const Hints& hints);
#endif

}  // namespace talweg::detail
