#include "support/file_faults.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <string>
#include <utility>

namespace {

namespace fs = std::filesystem;

std::optional<std::pair<fs::path, std::size_t>> full;
bool syncs_fail = false;
bool locks_fail = false;
bool reads_fail = false;
std::function<void()> after_sync;

bool lacks_room(int descriptor, std::size_t end) {
  std::error_code ignored;
  const bool lacks =
      full && (end > full->second || (end == 0 && syncs_fail)) &&
      fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored).parent_path() ==
          full->first;
  if (lacks) errno = ENOSPC;
  return lacks;
}

}  // namespace

// These take the place of the C library's, for HDF5 too.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite64(int descriptor, const void* data, std::size_t count, off64_t offset) {
  return lacks_room(descriptor, offset + count)
             ? -1
             : syscall(SYS_pwrite64, descriptor, data, count, offset);
}

extern "C" int fallocate(int descriptor, int mode, off_t offset, off_t count) {
  return lacks_room(descriptor, offset + count)
             ? -1
             : syscall(SYS_fallocate, descriptor, mode, offset, count);
}

extern "C" int fsync(int descriptor) {
  if (lacks_room(descriptor, 0)) return -1;
  const auto result = static_cast<int>(syscall(SYS_fsync, descriptor));
  if (after_sync) std::exchange(after_sync, nullptr)();
  return result;
}

extern "C" int lockf(int descriptor, int operation, off_t length) {
  errno = ENOSYS;
  return locks_fail ? -1 : lockf64(descriptor, operation, length);
}

extern "C" ssize_t pwrite(int descriptor, const void* data, std::size_t count, off_t offset) {
  return pwrite64(descriptor, data, count, offset);
}

extern "C" ssize_t pread64(int descriptor, void* data, std::size_t count, off64_t offset) {
  if (reads_fail) errno = EIO;
  return reads_fail ? -1 : syscall(SYS_pread64, descriptor, data, count, offset);
}

extern "C" ssize_t pread(int descriptor, void* data, std::size_t count, off_t offset) {
  return pread64(descriptor, data, count, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

test::FullDisk::FullDisk(const fs::path& folder, std::size_t room, bool at_sync) {
  syncs_fail = at_sync;
  full = {fs::canonical(folder), room};
}

test::FullDisk::~FullDisk() { full.reset(); }

test::FailingReads::FailingReads() { reads_fail = true; }

test::FailingReads::~FailingReads() { reads_fail = false; }

test::NoFileLocks::NoFileLocks() { locks_fail = true; }

test::NoFileLocks::~NoFileLocks() { locks_fail = false; }

test::AfterNextSync::AfterNextSync(std::function<void()> action) { after_sync = std::move(action); }

test::AfterNextSync::~AfterNextSync() { after_sync = nullptr; }
