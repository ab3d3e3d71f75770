#include "support/full_disk.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <string>

namespace {

namespace fs = std::filesystem;

std::optional<std::pair<fs::path, std::size_t>> full;

}  // namespace

// These take the place of the C library's, for HDF5 too.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite64(int descriptor, const void* data, std::size_t count, off64_t offset) {
  std::error_code ignored;
  if (full && offset + count > full->second &&
      fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored).parent_path() ==
          full->first) {
    errno = ENOSPC;
    return -1;
  }
  return syscall(SYS_pwrite64, descriptor, data, count, offset);
}

extern "C" ssize_t pwrite(int descriptor, const void* data, std::size_t count, off_t offset) {
  return pwrite64(descriptor, data, count, offset);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

test::FullDisk::FullDisk(const fs::path& folder, std::size_t room) {
  full = {fs::canonical(folder), room};
}

test::FullDisk::~FullDisk() { full.reset(); }
