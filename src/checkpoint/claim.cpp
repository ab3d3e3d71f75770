#include "checkpoint/claim.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

bool is_still_named(const Descriptor& file, const std::string& path) {
  struct stat opened {};
  struct stat named {};
  return ::fstat(file.number(), &opened) == 0 && ::stat(path.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

Claim::Claim(std::string folder)
    : folder_(std::move(folder)),
      path_(std::filesystem::absolute(folder_) / ".lock"),
      process_(::getpid()) {}

Claim::~Claim() {
  if (is_locked_ && ::getpid() == process_) ::unlink(path_.c_str());
}

void Claim::lock() {
  // A job that ends may remove the file between this one's opening and locking it.
  for (bool is_held = false; !is_held;) {
    if (!file_ || !is_still_named(*file_, path_)) {
      with_context([&] { file_.emplace(path_, Descriptor::For::creating); },
                   [&] { return concat("cannot lock ", path_); });
    }
    is_locked_ = ::lockf(file_->number(), F_TLOCK, 0) == 0;
    if (!is_locked_ && (errno == EAGAIN || errno == EACCES)) {
      file_.reset();
      fail(ErrorCode::io, "another running job keeps its checkpoints in ", folder_,
           "; wait for it to end, or choose another folder. Nothing was changed.");
    }
    is_held = !is_locked_ || is_still_named(*file_, path_);
  }
}

std::shared_ptr<const Claim> claim_folder(const std::string& folder) {
  std::error_code code;
  std::filesystem::create_directories(folder, code);
  if (code) fail(ErrorCode::io, "cannot make the folder ", folder, ": ", code.message());
  if (!can_access(folder, true)) {
    fail(ErrorCode::io, "cannot write to the folder ", folder, ": ",
         std::generic_category().message(errno),
         ". Copy it to a place where you can, or read one of its files with load");
  }
  // A process has one claim for each folder, because the end of a second would release both.
  static std::mutex claiming;
  static std::map<std::pair<pid_t, std::string>, std::weak_ptr<Claim>> claims;
  const std::lock_guard guard(claiming);
  std::weak_ptr<Claim>& earlier = claims[{::getpid(), std::filesystem::canonical(folder)}];
  std::shared_ptr<Claim> claim = earlier.lock();
  if (!claim) earlier = claim = std::make_shared<Claim>(folder);
  claim->lock();
  return claim;
}

}  // namespace talweg::detail
