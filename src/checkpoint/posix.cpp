#include "checkpoint/posix.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "core/errors.hpp"
#include "core/hash.hpp"

namespace talweg::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_with(int code) {
  fail(ErrorCode::io, std::generic_category().message(code));
}

/// Calls fsync on a file or folder. Returns 0 on success, and otherwise errno.
int sync_path(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  const int code = ::fsync(descriptor) == 0 ? 0 : errno;
  ::close(descriptor);
  return code;
}

void refuse_special_file(const std::string& path) {
  std::error_code ignored;
  if (path.empty()) fail(ErrorCode::invalid_argument, "the path is empty");
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    fail(ErrorCode::io, "it is a folder or a device, not a file");
  }
}

}  // namespace

Replacement::Replacement(const std::string& path) : path_(path) {
  refuse_special_file(path);
  // If the path is a symbolic link, keep the link and replace its target, which may be on another
  // file system.
  std::error_code unresolved;
  const fs::path target = fs::canonical(path, unresolved);
  if (!unresolved) path_ = target.string();
  temporary_ = concat(path_, ".", ::getpid(), ".tmp");
}

Replacement::~Replacement() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void Replacement::commit() {
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail_with(errno);
  temporary_.clear();
  // Not every file system can sync a folder, and the checkpoint is in place either way.
  sync_path((fs::path(path_).parent_path() / ".").string());
}

void reserve_space([[maybe_unused]] const std::string& path) {
#ifdef __linux__
  const auto bytes = static_cast<off_t>(fs::file_size(path));
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) fail_with(errno);
  const int code = ::fallocate(descriptor, 0, 0, bytes) == 0 ? 0 : errno;
  ::close(descriptor);
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) fail_with(code);
#endif
}

void sync_file(const std::string& path) {
  if (const int code = sync_path(path)) fail_with(code);
}

bool can_access(const std::string& path, bool to_write) {
  return ::access(path.c_str(), to_write ? R_OK | W_OK : R_OK) == 0;
}

std::int64_t file_identity(const std::string& path) {
  struct stat status {};
  if (!can_access(path, false) || ::stat(path.c_str(), &status) != 0) return 0;
  const std::uint64_t bits = mix(mix(mix(status.st_ino) + status.st_size) + status.st_mtime);
  return static_cast<std::int64_t>(bits >> 1U | 1U);
}

void check_readable(const std::string& path) {
  refuse_special_file(path);
  if (::access(path.c_str(), R_OK) != 0) fail_with(errno);
}

void check_size_limit(std::int64_t bytes) {
  rlimit limit{};
  if (::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < static_cast<rlim_t>(bytes)) {
    fail(ErrorCode::io, "it may take ", bytes, " bytes, which is too large for the limit of ",
         limit.rlim_cur, " on this process; raise that with ulimit -f");
  }
}

void divert_to_memory([[maybe_unused]] int descriptor) {
#ifdef MFD_CLOEXEC
  const int memory = ::memfd_create("talweg", MFD_CLOEXEC);
  if (memory < 0) return;
  ::dup2(memory, descriptor);
  ::close(memory);
#endif
}

}  // namespace talweg::detail
