#pragma once

// Saving and loading named arrays. Everything here is collective, and throws on every rank or on
// none.

#include <memory>
#include <string>

#include <talweg/report.hpp>

#include "checkpoint/file.hpp"
#include "comm/mpi_io.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

enum class ReadBack { nothing, metadata, everything };

/// Where a checkpoint is and how to access it. It is either a file of its own, or an HDF5 group in
/// a file that the caller has opened.
struct Location {
  std::string path;  ///< the file's path; for a group, the name to use in messages
  std::optional<std::int64_t> group{};
  Hints hints{};
  bool through_root = false;               ///< whether only rank 0 opens the file
  ReadBack read_back = ReadBack::nothing;  ///< what a save verifies before it renames the file
};

/// Writes a checkpoint. If the location is a path, this writes a temporary file, syncs it, and
/// renames it to that path.
SaveReport write_checkpoint(const Executor& executor, const Comm& comm, const Location& location,
                            Contents contents);

/// Opens a checkpoint, verifies it, and loads its arrays. Before `read`, the caller sets
/// `local_parts` on each array in `contents()` that should be loaded.
class CheckpointReader {
 public:
  /// Reads and checks the metadata. `executor` may be null if `read` will not be called.
  CheckpointReader(const Executor* executor, const Comm& comm, const Location& location);

  /// The checkpoint's metadata, which is the same on every rank.
  Contents& contents() { return contents_; }

  /// Checks the arrays in the file against their checksums, without loading them. With `only_held`,
  /// skips the arrays that have no LocalParts.
  void verify(bool only_held = false);

  /// Loads each array that has LocalParts into those parts.
  void read();

  /// The file as HDF5 has it open. It is null on ranks other than 0, unless they share a group.
  File* file() { return file_.get(); }

 private:
  ArrayIo* arrays() { return raw_ ? raw_.get() : file_.get(); }

  const Executor* executor_;
  const Comm& comm_;
  std::unique_ptr<File> file_;
  std::unique_ptr<ArrayIo> raw_;
  int openers_ = 1;
  Contents contents_;
};

/// Opens the caller's HDF5 group. If rank 0's group is in a file that is open through MPI-IO, every
/// rank opens the group. Otherwise only rank 0 does, and the other ranks get null. Sets `openers`
/// to the number of ranks that open the group.
std::unique_ptr<File> open_callers_group(const Comm& comm, std::int64_t group, int& openers);

}  // namespace talweg::detail
