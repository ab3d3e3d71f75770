#pragma once

// Reaches a checkpoint's elements by their addresses, without HDF5. So only rank 0 ever reads or
// writes the file's metadata.

#include "checkpoint/file.hpp"
#include "comm/mpi_io.hpp"

namespace talweg::detail {

/// Gives every rank the addresses that rank 0 has. Returns whether every array has one. Collective.
bool share_addresses(const Comm& comm, Contents& contents);

std::unique_ptr<ArrayIo> open_raw(const std::string& path, Access access);

/// Opens a Replacement's temporary file for writing, through MPI-IO. It is not collective.
std::unique_ptr<ArrayIo> open_raw_through_mpi(const std::string& path, const Hints& hints);

}  // namespace talweg::detail
