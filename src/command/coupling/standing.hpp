#pragma once

// Taking up a run from its folder, which rank 0 has locked. Everything here is collective.

#include "command/coupling/run.hpp"

namespace talweg::command {

/// What the folder says of a run.
struct Standing {
  Setup setup;
  Progress progress;
  Publication publication;
  bool outputs_untouched = true;  ///< whether the solver's files still have their stamps
};

/// Finishes any step that was killed as it published, and reads the folder.
Standing take_up(const World& world, const RunFolder& folder);

void load_state(Run& run, const RunFolder& folder, const Standing& standing);

/// Writes the solver's files again if any is missing or has been changed.
void repair_outputs(const World& world, const RunFolder& folder, const Standing& standing);

}  // namespace talweg::command
