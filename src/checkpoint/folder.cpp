#include "checkpoint/folder.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "checkpoint/claim.hpp"
#include "core/errors.hpp"

namespace talweg::detail {
namespace {

namespace fs = std::filesystem;

void check(const std::error_code& code, std::string_view action, const std::string& path) {
  if (code) fail(ErrorCode::io, "cannot ", action, " ", path, ": ", code.message());
}

/// Calls `visit(step, ending, path)` for each file named step_STEP.h5ENDING. The ending may be
/// empty.
template <class Visit>
void for_files(const std::string& folder, const Visit& visit) {
  std::error_code code;
  fs::directory_iterator entry(folder, code);
  if (code == std::errc::no_such_file_or_directory) return;
  for (; !code && entry != fs::directory_iterator(); entry.increment(code)) {
    const std::string name = entry->path().filename().string();
    std::int64_t step = -1;
    std::from_chars(name.data() + std::min<std::size_t>(5, name.size()), name.data() + name.size(),
                    step);
    const std::string start = concat("step_", step, ".h5");
    if (step >= 0 && name.rfind(start, 0) == 0)
      visit(step, name.substr(start.size()), entry->path());
  }
  check(code, "list", folder);
}

/// Whether `ending` is that of a temporary file: ".PID.tmp", followed by any suffix that an MPI-IO
/// library has added.
bool marks_temporary(const std::string& ending) {
  const std::size_t digits_end = ending.find_first_not_of("0123456789", 1);
  return digits_end != std::string::npos && digits_end > 1 && ending[0] == '.' &&
         ending.compare(digits_end, 4, ".tmp") == 0;
}

}  // namespace

AnchoredPath::AnchoredPath(std::string path) : given_(std::move(path)) {
  std::error_code code;
  absolute_ = fs::absolute(given_, code);
  check(code, "find", given_);
}

std::string AnchoredPath::now() const {
  std::error_code ignored;
  return fs::absolute(given_, ignored) == absolute_ ? given_ : absolute_;
}

std::string checkpoint_path(const std::string& folder, std::int64_t step) {
  return (fs::path(folder) / concat("step_", step, ".h5")).string();
}

std::vector<std::int64_t> stored_steps(const std::string& folder) {
  std::vector<std::int64_t> steps;
  for_files(folder, [&](std::int64_t step, const std::string& ending, const fs::path&) {
    if (ending.empty()) steps.push_back(step);
  });
  std::sort(steps.rbegin(), steps.rend());
  return steps;
}

void remove_temporaries(const std::string& folder, const Claim& claim) {
  const std::vector<std::int64_t> stored = stored_steps(folder);
  std::error_code code;
  for_files(folder, [&](std::int64_t step, const std::string& ending, const fs::path& path) {
    const bool is_abandoned = claim.is_locked() || (!stored.empty() && step <= stored.front());
    // Errors are ignored, because a leftover temporary file does no harm.
    if (marks_temporary(ending) && is_abandoned) fs::remove(path, code);
  });
}

void keep_newest(const std::string& folder, std::int64_t keep) {
  for (std::vector<std::int64_t> steps = stored_steps(folder);
       static_cast<std::int64_t>(steps.size()) > keep; steps.pop_back()) {
    std::error_code code;
    fs::remove(checkpoint_path(folder, steps.back()), code);
    check(code, "remove the old checkpoint", checkpoint_path(folder, steps.back()));
  }
}

void set_aside(const std::string& path) {
  std::error_code code;
  fs::rename(path, path + ".damaged", code);
  check(code, "rename", path);
}

}  // namespace talweg::detail
