#pragma once

#include "checkpoint/contents.hpp"
#include "persistence/position.hpp"

namespace talweg::detail {

/// Rewrites the attributes that an earlier release has stored into what this one would have, so
/// that the run carries on. Arrays and the file itself stay as they are.
void upgrade(Contents& contents);

/// Where the run of an upgraded checkpoint stood, apart from Position::period_weight.
Position stored_position(const Contents& contents);

}  // namespace talweg::detail
