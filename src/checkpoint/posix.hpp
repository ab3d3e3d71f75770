#pragma once

// What checkpoints need of the operating system.

#include <cstdint>
#include <optional>
#include <string>

#include <talweg/error.hpp>

namespace talweg::detail {

/// A system call has failed. Unlike other I/O errors, this does not suggest that the file is
/// damaged.
struct SystemCallError : Error {
  explicit SystemCallError(const Error& error) : Error(error) {}
};

/// An open file or folder.
class Descriptor {
 public:
  enum class For { reading, writing, creating };  ///< creating empties a file that exists

  Descriptor(const std::string& path, For use);
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor();

  int number() const { return number_; }

  /// Both transfer all of the bytes, or throw.
  void read(std::int64_t address, void* data, std::int64_t bytes) const;
  void write(std::int64_t address, const void* data, std::int64_t bytes) const;

 private:
  int number_;
};

/// A name for a Replacement's temporary file that is safe to pass to MPI-IO, while this object
/// lives. ROMIO takes the text before a colon for a kind of file system, and Open MPI 4 overruns a
/// buffer on long paths.
class PlainName {
 public:
  explicit PlainName(const std::string& path);

  const std::string& text() const { return text_; }

 private:
  std::optional<Descriptor> folder_;
  std::string text_;
};

/// A temporary file that `commit` atomically renames to the given path. Without a commit, the
/// destructor removes the file.
class Replacement {
 public:
  explicit Replacement(const std::string& path);
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const std::string& temporary_path() const { return temporary_; }

  /// Gives the temporary file the group and the permissions of the file that it will replace, if
  /// there is one. Until `commit`, its owner may also read and write it.
  void copy_permissions(bool is_final = false) const;

  /// Renames the temporary file, which the caller must have synced, and then syncs the folder.
  void commit();

 private:
  std::string path_;
  std::string temporary_;
};

/// Allocates disk space for the holes in a sparse file, if the file system supports that. Throws if
/// there is not enough space.
void reserve_space(const std::string& path);

/// Flushes to storage the data that this node has written to a file.
void sync_file(const std::string& path);

/// Flushes a folder's list of files. Not every file system can, so a failure is no error.
void sync_folder(const std::string& path);

bool can_access(const std::string& path, bool to_write);

/// Returns a hash of a file's inode, size and modification time, or 0 if the file is unreadable.
/// Two nodes get the same value only if they see the same file, and not copies of it.
std::int64_t file_identity(const std::string& path);

/// Throws, with the system's reason, unless `path` is a regular file that can be read.
void check_readable(const std::string& path);

/// Throws if this process may not write a file of `bytes` bytes (`ulimit -f`).
void check_size_limit(std::int64_t bytes);

/// Redirects an open file descriptor to an anonymous file in memory, if the system supports that.
void divert_to_memory(int descriptor);

}  // namespace talweg::detail
