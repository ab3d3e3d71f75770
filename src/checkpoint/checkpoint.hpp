#pragma once

// Saving and loading named arrays. Rank 0 does the file's I/O, a bounded slab at a time.
// Everything here is collective, and throws on every rank or on none.

#include <memory>
#include <string>

#include "checkpoint/file.hpp"
#include "comm/comm.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// The most bytes of an array that are in flight at once.
inline constexpr std::int64_t default_slab_bytes = std::int64_t{16} << 20;

/// Writes a temporary file, syncs it, and renames it to `path`.
void write_checkpoint(const Executor& executor, const Comm& comm, const std::string& path,
                      Contents contents, std::int64_t slab_bytes = default_slab_bytes);

class CheckpointReader {
 public:
  CheckpointReader(const Executor& executor, const Comm& comm, const std::string& path,
                   std::int64_t slab_bytes = default_slab_bytes);

  /// The same on every rank. Set each array's `holdings` before `read`.
  Contents& contents() { return contents_; }

  /// Checks every array against its checksum, and writes nothing.
  void verify();

  /// Fills every array's `holdings`.
  void read();

 private:
  const Executor& executor_;
  const Comm& comm_;
  std::int64_t slab_bytes_;
  std::unique_ptr<File> file_;  ///< on rank 0
  Contents contents_;
};

}  // namespace talweg::detail
