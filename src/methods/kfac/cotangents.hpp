#pragma once

#include "core/option_table.hpp"

namespace talweg::detail {

/// Those of talweg::fill_cotangents.
const OptionTable& cotangent_options();

}  // namespace talweg::detail
