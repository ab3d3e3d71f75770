#pragma once

#include <cstdint>

#include "core/option_struct.hpp"

namespace talweg::detail {

struct ScheduleOptions : OptionStruct {
  enum class Schedule { constant, step, exponential, inverse_time, cosine };

  using OptionStruct::OptionStruct;
  Schedule schedule = declare(
      Option::choice("schedule", {"constant", "step", "exponential", "inverse_time", "cosine"},
                     "How `lr` decays after the warm-up"));
  std::int64_t warmup_steps = declare(
      Option::integer("warmup_steps", 0, non_negative, "Steps over which `lr` rises linearly"));
  std::int64_t decay_steps =
      declare(Option::integer("decay_steps", 0, non_negative,
                              "The schedule's period; for `cosine`, its length after the warm-up"));
  double decay_rate = declare(
      Option::real("decay_rate", 0.1, positive,
                   "The factor per period; for `inverse_time`, the divisor's growth per period"));
  double min_lr_factor = declare(
      Option::real("min_lr_factor", 0, zero_to_one, "The fraction of `lr` where the decay ends"));
  std::int64_t schedule_start =
      declare(Option::integer("schedule_start", 0, non_negative,
                              "The step count at which the warm-up begins; `restart` can set it"));
};

/// Throws if the schedule lacks an option that it needs.
void check_schedule(const ScheduleOptions& options);

/// The learning rate of the step that follows `completed` ones. It depends on no state, so a
/// resumed run gets the same rates.
double scheduled_lr(const ScheduleOptions& options, double lr, std::int64_t completed);

}  // namespace talweg::detail
