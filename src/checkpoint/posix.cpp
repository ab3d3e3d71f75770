#include "checkpoint/posix.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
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
  throw SystemCallError(make_error(ErrorCode::io, std::generic_category().message(code)));
}

int flags_for(Descriptor::For use) {
  if (use == Descriptor::For::reading) return O_RDONLY;
  return use == Descriptor::For::writing ? O_WRONLY : O_WRONLY | O_CREAT | O_TRUNC;
}

void refuse_special_file(const std::string& path) {
  std::error_code ignored;
  if (path.empty()) fail(ErrorCode::invalid_argument, "the path is empty");
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    fail(ErrorCode::io, "it is a folder or a device, not a file");
  }
}

/// Follows symbolic links to their target, which need not exist.
fs::path target_of(fs::path path) {
  constexpr int most_links = 40;
  std::error_code absent;
  for (int links = 0; fs::is_symlink(path, absent); ++links) {
    if (links == most_links) fail_with(ELOOP);
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

/// Repeats a call of pread or pwrite until it has transferred everything.
template <class Call>
void transfer_all(std::int64_t bytes, const Call& call) {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t count = call(done);
    if (count == 0 || (count < 0 && errno == EINVAL))
      fail(ErrorCode::io, "an array lies beyond the end of the file");
    if (count < 0 && errno != EINTR) fail_with(errno);
    done += std::max<ssize_t>(count, 0);
  }
}

}  // namespace

Descriptor::Descriptor(const std::string& path, For use)
    : number_(::open(path.c_str(), flags_for(use) | O_CLOEXEC, DEFFILEMODE)) {
  if (number_ < 0) fail_with(errno);
}

Descriptor::~Descriptor() { ::close(number_); }

void Descriptor::read(std::int64_t address, void* data, std::int64_t bytes) const {
  transfer_all(bytes, [&](std::int64_t done) {
    return ::pread(number_, static_cast<char*>(data) + done, bytes - done, address + done);
  });
}

void Descriptor::write(std::int64_t address, const void* data, std::int64_t bytes) const {
  transfer_all(bytes, [&](std::int64_t done) {
    return ::pwrite(number_, static_cast<const char*>(data) + done, bytes - done, address + done);
  });
#ifdef SYNC_FILE_RANGE_WRITE
  // Every file is synced in the end. This lets the disk work while the next bytes are prepared.
  if (bytes >= 1 << 20) ::sync_file_range(number_, address, bytes, SYNC_FILE_RANGE_WRITE);
#endif
}

PlainName::PlainName(const std::string& path) : text_(path) {
  constexpr std::size_t longest = 200;
  if (path.find(':') == std::string::npos && path.size() <= longest) return;
  folder_.emplace((fs::path(path).parent_path() / ".").string(), Descriptor::For::reading);
  text_ = concat("/proc/self/fd/", folder_->number(), "/", fs::path(path).filename().string());
}

Replacement::Replacement(const std::string& path) {
  refuse_special_file(path);
  // Keep a symbolic link, and replace its target, which may be on another file system.
  const fs::path target = target_of(path);
  path_ = target.string();
  std::string name = target.filename().string();
  constexpr std::size_t longest = 100;  // see PlainName
  if (name.size() > longest) name = concat(Hash().text(name).value());
  std::replace(name.begin(), name.end(), ':', '_');
  temporary_ = (target.parent_path() / concat(name, ".", ::getpid(), ".tmp")).string();
}

void Replacement::copy_permissions(bool is_final) const {
  struct stat old {};
  if (::stat(path_.c_str(), &old) != 0) return;
  // The old group's rights must not pass to another group.
  const bool has_group = ::chown(temporary_.c_str(), static_cast<uid_t>(-1), old.st_gid) == 0;
  const mode_t kept = old.st_mode & (S_IRWXU | (has_group ? S_IRWXG : 0) | S_IRWXO);
  // Some file systems have no permissions, so a failure is no error.
  ::chmod(temporary_.c_str(), is_final ? kept : kept | S_IRUSR | S_IWUSR);
}

Replacement::~Replacement() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void Replacement::commit() {
  copy_permissions(true);
  if (std::rename(temporary_.c_str(), path_.c_str()) != 0) fail_with(errno);
  temporary_.clear();
  sync_folder((fs::path(path_).parent_path() / ".").string());
}

void reserve_space([[maybe_unused]] const std::string& path) {
#ifdef __linux__
  const auto bytes = static_cast<off_t>(fs::file_size(path));
  const Descriptor file(path, Descriptor::For::writing);
  const int code = ::fallocate(file.number(), 0, 0, bytes) == 0 ? 0 : errno;
  if (code == ENOSPC || code == EDQUOT || code == EFBIG) fail_with(code);
#endif
}

void sync_file(const std::string& path) {
  const Descriptor file(path, Descriptor::For::reading);
  if (::fsync(file.number()) != 0) fail_with(errno);
}

void sync_folder(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  ::fsync(descriptor);
  ::close(descriptor);
}

bool can_access(const std::string& path, bool to_write) {
  return ::faccessat(AT_FDCWD, path.c_str(), to_write ? R_OK | W_OK : R_OK, AT_EACCESS) == 0;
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
