#pragma once

// Saving and loading named arrays. Everything here is collective, and throws on every rank or on
// none.

#include <memory>
#include <string>

#include "checkpoint/file.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// A checkpoint's file, or its group in a file of the caller's.
struct Location {
  std::string path;  ///< for a group, what to call it
  std::optional<std::int64_t> group{};
  Hints hints{};
  bool through_root = false;  ///< only rank 0 opens it
  bool verified = false;      ///< a save reads the file back before it takes its name
};

/// To a path, it writes a temporary file, syncs it, and renames it.
void write_checkpoint(const Executor& executor, const Comm& comm, const Location& location,
                      Contents contents);

class CheckpointReader {
 public:
  /// Checks the metadata. The executor is needed only to `read`.
  CheckpointReader(const Executor* executor, const Comm& comm, const Location& location);

  /// The same on every rank.
  Contents& contents() { return contents_; }

  /// Checks the arrays against their checksums, and writes nothing. With `only_held`, it passes
  /// over those without LocalParts.
  void verify(bool only_held = false);

  /// Fills every array's LocalParts.
  void read();

  /// Null on a rank that has not opened it.
  File* file() { return file_.get(); }

 private:
  const Executor* executor_;
  const Comm& comm_;
  std::unique_ptr<File> file_;
  int openers_ = 1;
  Contents contents_;
};

/// Rank 0's group decides: if its file is open through MPI-IO, every rank opens its own.
std::unique_ptr<File> open_callers_group(const Comm& comm, std::int64_t group, int& openers);

}  // namespace talweg::detail
