#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>

namespace test {

/// While one exists, pwrite and fallocate fail with ENOSPC beyond `room` bytes of any file in
/// `folder`. With `at_sync` fsync does too, as where a network file system notices late.
class FullDisk {
 public:
  FullDisk(const std::filesystem::path& folder, std::size_t room, bool at_sync = false);
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk();
};

/// While one exists, pread fails with EIO.
struct FailingReads {
  FailingReads();
  FailingReads(const FailingReads&) = delete;
  FailingReads& operator=(const FailingReads&) = delete;
  ~FailingReads();
};

/// While one exists, lockf fails as it does on a file system without locks.
struct NoFileLocks {
  NoFileLocks();
  NoFileLocks(const NoFileLocks&) = delete;
  NoFileLocks& operator=(const NoFileLocks&) = delete;
  ~NoFileLocks();
};

/// While one exists, the next fsync on this process is followed by an action.
struct AfterNextSync {
  explicit AfterNextSync(std::function<void()> action);
  AfterNextSync(const AfterNextSync&) = delete;
  AfterNextSync& operator=(const AfterNextSync&) = delete;
  ~AfterNextSync();
};

}  // namespace test
