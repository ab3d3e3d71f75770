#pragma once

// A folder of checkpoints that are named by their step. Nothing here is collective.

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace talweg::detail {

/// Returns FOLDER/step_STEP.h5.
std::string checkpoint_path(const std::string& folder, std::int64_t step);

/// The steps that have a checkpoint, newest first. A folder that does not exist has none.
std::vector<std::int64_t> stored_steps(const std::string& folder);

/// Makes the folder if need be, and keeps other processes from claiming it while the result lives.
/// Throws if another has done so, or if this process may not write there. On a file system without
/// locks, every claim succeeds.
std::shared_ptr<const void> claim_folder(const std::string& folder);

/// Removes the temporary files that interrupted saves have left. Claim the folder first.
void remove_temporaries(const std::string& folder);

/// Removes all but the newest `keep` checkpoints.
void keep_newest(const std::string& folder, std::int64_t keep);

/// Renames a checkpoint to PATH.damaged, so that it is no longer loaded or counted as a checkpoint.
void set_aside(const std::string& path);

}  // namespace talweg::detail
