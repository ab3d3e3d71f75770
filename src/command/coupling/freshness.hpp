#pragma once

// Decides whether a file has been written for the request that it is given for. Nothing here is
// collective.
//
// A file is stale if it is older than the request. Times do not show every stale file, though: some
// file systems keep whole seconds, and a copy of a folder has new times throughout. So a file is
// also stale if it has the bytes of an earlier answer, unless its time shows that it has been
// written again since, as a constant gradient is.

#include <filesystem>

#include "command/coupling/progress.hpp"

namespace talweg::command {

class Freshness {
 public:
  Freshness(const Progress& progress, const Publication& publication)
      : progress_(progress), publication_(publication) {}

  /// Throws if the file is stale. `label` names the input that it belongs to.
  void take(const std::string& label, const std::string& file);

  /// Puts into `next` what the following step needs. Throws if a file has changed since `take`.
  void hand_on(Progress& next, bool has_moved) const;

 private:
  const Progress& progress_;
  const Publication& publication_;
  std::map<std::string, std::vector<TakenFile>> taken_;
  std::map<std::string, TakenFile> by_path_;
};

/// Of a large file it reads only some stretches, because one rank does this. Two files that differ
/// nowhere else are then told apart by their times alone.
std::uint64_t checksum_of_file(const std::string& path);

/// Throws unless the file lies in the folder of a point, and is no older than its `parameters`.
void check_belongs_to_point(const std::string& file, const std::filesystem::path& parameters);

/// Every file that a run remembers, as used up, for a new run that starts where that one stands.
std::vector<TakenFile> used_up_by(const Progress& progress);

}  // namespace talweg::command
