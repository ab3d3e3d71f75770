#include "methods/schedule.hpp"

#include <algorithm>
#include <cmath>

#include "core/errors.hpp"

namespace talweg::detail {
namespace {

using Schedule = ScheduleOptions::Schedule;

constexpr double pi = 3.141592653589793;

/// The factor on `lr` after `periods` times `decay_steps` steps, counted from the warm-up's end.
double decay(const ScheduleOptions& options, double periods) {
  const double floor = options.min_lr_factor;
  if (options.schedule == Schedule::cosine)
    return floor + (1 - floor) * (1 + std::cos(pi * std::min(periods, 1.0))) / 2;
  if (options.schedule == Schedule::inverse_time)
    return std::max(floor, 1 / (1 + options.decay_rate * periods));
  const double exponent = options.schedule == Schedule::step ? std::floor(periods) : periods;
  return std::max(floor, std::pow(options.decay_rate, exponent));
}

}  // namespace

void check_schedule(const ScheduleOptions& options) {
  const std::string name =
      table_of<ScheduleOptions>().front().format(static_cast<int>(options.schedule));
  if (options.schedule != Schedule::constant && options.decay_steps == 0) {
    fail(ErrorCode::invalid_option, "schedule=", name,
         " needs option \"decay_steps\", such as decay_steps=1000");
  }
  const bool is_geometric =
      options.schedule == Schedule::step || options.schedule == Schedule::exponential;
  if (is_geometric && options.decay_rate > 1) {
    fail(ErrorCode::invalid_option, "option \"decay_rate\" is ", options.decay_rate,
         ", which would let lr grow without limit; schedule=", name, " takes at most 1");
  }
}

double scheduled_lr(const ScheduleOptions& options, double lr, std::int64_t completed) {
  const auto warmup = static_cast<double>(options.warmup_steps);
  const double t = std::max(0.0, static_cast<double>(completed - options.schedule_start));
  if (t < warmup) return lr * (t + 1) / warmup;
  if (options.schedule == Schedule::constant) return lr;
  return lr * decay(options, (t - warmup) / static_cast<double>(options.decay_steps));
}

}  // namespace talweg::detail
