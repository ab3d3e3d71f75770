#pragma once

// A folder of checkpoints that are named by their step. Nothing here is collective.

#include <cstdint>
#include <string>
#include <vector>

namespace talweg::detail {

/// FOLDER/step_STEP.h5
std::string checkpoint_path(const std::string& folder, std::int64_t step);

/// The steps that have a checkpoint, newest first. A folder that does not exist has none.
std::vector<std::int64_t> stored_steps(const std::string& folder);

void make_folder(const std::string& folder);

/// Removes what saves that were killed have left. Only the folder's one writer may do so.
void remove_temporaries(const std::string& folder);

/// Removes all but the newest `keep` checkpoints.
void keep_newest(const std::string& folder, std::int64_t keep);

/// Renames a checkpoint to PATH.damaged, where it is neither tried nor counted again.
void set_aside(const std::string& path);

}  // namespace talweg::detail
