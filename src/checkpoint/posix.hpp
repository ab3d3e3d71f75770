#pragma once

// What checkpoints need of the operating system.

#include <cstdint>
#include <string>

namespace talweg::detail {

/// A temporary file that takes a path's place in one step, or is removed.
class Replacement {
 public:
  explicit Replacement(const std::string& path);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const std::string& temporary_path() const { return temporary_; }

  /// Syncs the temporary file, renames it, and syncs the folder.
  void commit();

 private:
  std::string path_;
  std::string temporary_;
};

/// Throws, with the system's reason, unless `path` is a regular file that can be read.
void check_readable(const std::string& path);

/// Throws if this process may not write a file that large (`ulimit -f`).
void check_size_limit(std::int64_t bytes);

/// Where it can, points an open descriptor at an anonymous file in memory.
void divert_to_memory(int descriptor);

}  // namespace talweg::detail
