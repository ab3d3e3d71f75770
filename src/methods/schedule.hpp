#pragma once

#include <cstdint>

#include "core/settings.hpp"

namespace talweg::detail {

OptionTable schedule_options();

/// Throws if the schedule lacks an option that it needs.
void check_schedule(const Settings& settings);

/// The learning rate of the step that follows `completed` ones. It depends on nothing else, so it
/// survives a restart.
double scheduled_lr(const Settings& settings, std::int64_t completed);

}  // namespace talweg::detail
