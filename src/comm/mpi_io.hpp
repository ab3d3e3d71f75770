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

/// A file that this process alone has opened for writing through MPI-IO. No call is collective, so
/// a failure on one rank cannot leave another waiting.
class MpiFile {
 public:
  virtual ~MpiFile() = default;

  virtual void write(std::int64_t address, const void* data, std::int64_t bytes) = 0;

  /// Syncs and closes the file, and throws if any data could not be written.
  virtual void close() = 0;
};

std::unique_ptr<MpiFile> open_mpi_file(const std::string& path, const Hints& hints);

/// Creates an empty file through MPI-IO on this process alone, to apply the hints that take effect
/// only at creation, such as striping.
void create_with_hints(const std::string& path, const Hints& hints);

/// Whether MPI is running with more than one rank.
bool has_peers();

}  // namespace talweg::detail
