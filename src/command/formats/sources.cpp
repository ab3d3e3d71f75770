#include "command/formats/sources.hpp"

#include <glob.h>

#include "command/formats/input_file.hpp"

namespace talweg::command {
namespace {

bool is_there(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::vector<std::string> expand(const std::string& pattern) {
  if (is_there(pattern)) return {pattern};
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  ::glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::sort(paths.begin(), paths.end(), NaturalOrder());
  return paths;
}

bool has_parts(const fs::path& path) {
  return !is_there(path) && path.filename().string().find('#') != std::string::npos;
}

/// The paths of the sources that a pattern matches. For parts, only folders are matched.
std::vector<std::string> matches(const fs::path& pattern) {
  if (!has_parts(pattern)) return expand(pattern);
  if (!pattern.has_parent_path()) return {pattern};
  std::vector<std::string> paths;
  for (const std::string& folder : expand(pattern.parent_path()))
    paths.push_back(folder / pattern.filename());
  return paths;
}

}  // namespace

std::vector<std::string> Source::files() const {
  if (!has_parts(path)) return {path};
  const std::size_t end = path.rfind('#') + 1;
  const std::size_t begin = path.find_last_not_of('#', end - 1) + 1;
  const auto part = [&](std::int64_t number) {
    std::string digits = to_text(number);
    digits.insert(0, std::max(end - begin, digits.size()) - digits.size(), '0');
    return concat(path.substr(0, begin), digits, path.substr(end));
  };
  std::vector<std::string> found;
  std::int64_t number = is_there(part(0)) ? 0 : 1;
  for (; is_there(part(number)); ++number) found.push_back(part(number));
  std::string any_number = path.substr(0, begin);
  for (std::size_t k = begin; k < end; ++k) any_number += "[0-9]";
  if (found.empty() || expand(any_number + path.substr(end)).size() > found.size())
    refuse("the part ", part(found.empty() ? 0 : number), " is missing");
  return found;
}

std::vector<Source> find_sources(const std::string& text) {
  // A path may have colons of its own, so take the longest that names something.
  for (std::size_t end = text.size(); end != std::string::npos && end > 0;
       end = text.rfind(':', end - 1)) {
    const fs::path pattern = text.substr(0, end);
    if (has_parts(pattern) && pattern.filename().string().find(':') != std::string::npos) continue;
    std::vector<Source> sources;
    for (const std::string& path : matches(pattern))
      sources.push_back({path, text.substr(std::min(end + 1, text.size()))});
    if (!sources.empty()) return sources;
  }
  fail(ErrorCode::io, "there is no file ", text.substr(0, text.rfind(':')));
}

}  // namespace talweg::command
