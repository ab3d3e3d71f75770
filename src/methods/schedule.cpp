#include "methods/schedule.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

constexpr double pi = 3.141592653589793;

/// The factor on `lr` at u, which counts `decay_steps` since the warm-up.
double decay(const Settings& settings, std::string_view schedule, double u) {
  const double floor = settings.real("min_lr_factor");
  if (schedule == "cosine") {
    return floor + (1 - floor) * (1 + std::cos(pi * std::min(u, 1.0))) / 2;
  }
  const double rate = settings.real("decay_rate");
  if (schedule == "inverse_time") return std::max(floor, 1 / (1 + rate * u));
  return std::max(floor, std::pow(rate, schedule == "step" ? std::floor(u) : u));
}

}  // namespace

OptionTable schedule_options() {
  return {
      Option::choice("schedule", {"constant", "step", "exponential", "inverse_time", "cosine"},
                     "How `lr` decays after the warm-up"),
      Option::integer("warmup_steps", 0, non_negative, "Steps over which `lr` rises linearly"),
      Option::integer("decay_steps", 0, non_negative,
                      "The schedule's period; for `cosine`, its length after the warm-up"),
      Option::real("decay_rate", 0.1, positive,
                   "The factor per period; for `inverse_time`, the divisor's growth per period"),
      Option::real("min_lr_factor", 0, zero_to_one, "The fraction of `lr` where the decay ends"),
      Option::integer("schedule_start", 0, non_negative,
                      "The step count at which the warm-up begins; `restart` can set it"),
  };
}

void check_schedule(const Settings& settings) {
  const std::string_view schedule = settings.choice("schedule");
  if (schedule != "constant" && settings.integer("decay_steps") == 0) {
    fail(ErrorCode::invalid_option, "schedule=", schedule,
         " needs option \"decay_steps\", such as decay_steps=1000");
  }
  if ((schedule == "step" || schedule == "exponential") && settings.real("decay_rate") > 1) {
    fail(ErrorCode::invalid_option, "option \"decay_rate\" is ", settings.real("decay_rate"),
         ", which would let lr grow without limit; schedule=", schedule, " takes at most 1");
  }
}

double scheduled_lr(const Settings& settings, std::int64_t completed) {
  const double lr = settings.real("lr");
  const double warmup = settings.real("warmup_steps");
  const double t = std::max(0.0, static_cast<double>(completed) - settings.real("schedule_start"));
  if (t < warmup) return lr * (t + 1) / warmup;
  const std::string_view schedule = settings.choice("schedule");
  if (schedule == "constant") return lr;
  return lr * decay(settings, schedule, (t - warmup) / settings.real("decay_steps"));
}

}  // namespace talweg::detail
