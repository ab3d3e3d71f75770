#pragma once

// Transfers arrays between the ranks' LocalParts and a file, so that the file is accessed only in
// long runs.
//
// Rank 0 alone reads or writes a replicated array. The ranks transfer their own parts of any other
// array if those are long runs. Otherwise the array is redistributed; see routes.hpp. MPI-IO's
// collective calls would do the same, but some versions corrupt interleaved writes, and an error
// inside such a call can hang.

#include "checkpoint/file.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// The usual number of bytes of an array in one transfer. Tests lower it.
inline std::int64_t longest_transfer = std::int64_t{4} << 20;

/// The ranks that have a file open.
struct Openers {
  ArrayIo* file;  ///< null on any other rank
  int count;      ///< they are the first ranks
  /// Transfers start at multiples of this many bytes of their array, where they can.
  std::int64_t grain = longest_transfer / 4;
};

/// Writes the arrays, and adds the checksum terms of the elements that this rank writes to each
/// array's checksum. Collective, and throws on every rank or on none.
void write_arrays(const Executor& executor, const Comm& comm, const Openers& openers,
                  Contents& contents);

/// Reads the arrays that have LocalParts. Collective, and throws on every rank or on none.
void read_arrays(const Executor& executor, const Comm& comm, const Openers& openers,
                 Contents& contents);

}  // namespace talweg::detail
