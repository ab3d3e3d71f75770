#pragma once

#include "checkpoint/contents.hpp"

namespace talweg::detail {

/// Brings a checkpoint with version 1 of L-BFGS's state to the present version.
void upgrade_lbfgs(Contents& contents);

}  // namespace talweg::detail
