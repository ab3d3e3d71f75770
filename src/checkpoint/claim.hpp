#pragma once

// Keeps a second job out of a folder of checkpoints.

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "checkpoint/posix.hpp"

namespace talweg::detail {

/// A POSIX lock on the file ".lock" in a folder. Cluster file systems show such a lock to other
/// nodes, unlike one on the folder itself, and a forked child does not inherit it.
class Claim {
 public:
  explicit Claim(std::string folder);
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

  /// Removes the file, so that the folder holds only checkpoints.
  ~Claim();

  /// Takes the lock, or takes it again: a process loses it by closing the file anywhere, as it does
  /// in copying the folder. Throws if another process has it.
  void lock();

  /// False on a file system without locks.
  bool is_locked() const { return is_locked_; }

 private:
  std::string folder_, path_;
  std::optional<Descriptor> file_;
  pid_t process_;
  bool is_locked_ = false;
};

/// Makes the folder if need be, and keeps other processes from claiming it while the result lives.
/// Throws if another has done so, or if this process may not write there.
std::shared_ptr<const Claim> claim_folder(const std::string& folder);

}  // namespace talweg::detail
