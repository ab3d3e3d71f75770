#pragma once

// A folder of checkpoints that are named by their step. Nothing here is collective.

#include <cstdint>
#include <string>
#include <vector>

namespace talweg::detail {

class Claim;

/// A path that keeps its meaning when the process changes its working folder.
class AnchoredPath {
 public:
  explicit AnchoredPath(std::string path);

  /// The path as it was given, or the absolute one once the two differ in meaning.
  std::string now() const;

 private:
  std::string given_, absolute_;
};

/// Returns FOLDER/step_STEP.h5.
std::string checkpoint_path(const std::string& folder, std::int64_t step);

/// The steps that have a checkpoint, newest first. A folder that does not exist has none.
std::vector<std::int64_t> stored_steps(const std::string& folder);

/// Removes the temporary files that interrupted saves have left. Unless the claim keeps other jobs
/// out, it leaves those of steps that no checkpoint has reached, since one may be writing them.
void remove_temporaries(const std::string& folder, const Claim& claim);

/// Removes all but the newest `keep` checkpoints.
void keep_newest(const std::string& folder, std::int64_t keep);

/// Renames a checkpoint to PATH.damaged, so that it is no longer loaded or counted as a checkpoint.
void set_aside(const std::string& path);

}  // namespace talweg::detail
