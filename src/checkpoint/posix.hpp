#pragma once

// What checkpoints need of the operating system.

#include <cstdint>
#include <string>

#include <talweg/error.hpp>

namespace talweg::detail {

/// The system has refused a call, which says nothing of the file's contents.
struct SystemCallError : Error {
  explicit SystemCallError(const Error& error) : Error(error) {}
};

/// A temporary file that takes a path's place in one step, or is removed.
class Replacement {
 public:
  explicit Replacement(const std::string& path);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const std::string& temporary_path() const { return temporary_; }

  /// Renames the temporary file, which has been synced, and syncs the folder.
  void commit();

 private:
  std::string path_;
  std::string temporary_;
};

/// Takes the disk space for the holes in a file now, where the file system can do that.
void reserve_space(const std::string& path);

/// Flushes what this process's machine has written of a file.
void sync_file(const std::string& path);

bool can_access(const std::string& path, bool to_write);

/// The same on two machines only if both see one file there, and not a copy. 0 if it is unreadable.
std::int64_t file_identity(const std::string& path);

/// Throws, with the system's reason, unless `path` is a regular file that can be read.
void check_readable(const std::string& path);

/// Throws if this process may not write a file that large (`ulimit -f`).
void check_size_limit(std::int64_t bytes);

/// Where it can, points an open descriptor at an anonymous file in memory.
void divert_to_memory(int descriptor);

}  // namespace talweg::detail
