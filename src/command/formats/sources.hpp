#pragma once

// How the command line names files: PATH or PATH:DETAILS, with wildcards and numbered parts.

#include <string>
#include <vector>

namespace talweg::command {

/// Where one array or number is.
struct Source {
  std::string path;     ///< a run of # in its last component may stand for the number of a part
  std::string details;  ///< a dataset's path, or the layout of a file that has no header

  /// The file itself, or else its parts in order. Throws if one is missing.
  std::vector<std::string> files() const;
};

/// The sources that a text names, in natural order. Throws if there is none.
std::vector<Source> find_sources(const std::string& text);

}  // namespace talweg::command
