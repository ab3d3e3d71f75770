#include "persistence/save_timer.hpp"

#include <algorithm>
#include <csignal>

namespace talweg::detail {

void SaveTimer::start(const CheckpointOptions& options) {
  using Signals = CheckpointOptions::Signals;
  options_ = options;
  if (options.signals == Signals::usr1 || options.signals == Signals::both)
    watches_.emplace_back(SIGUSR1);
  if (options.signals == Signals::term || options.signals == Signals::both)
    watches_.emplace_back(SIGTERM);
}

std::uint32_t SaveTimer::events() const {
  const double period = options_.every_seconds;
  const double limit = options_.deadline_seconds;
  std::uint32_t events = none;
  if (period > 0 && now() - last_save_ >= period) events |= time_to_save;
  // Half way to the deadline, one save shows how long the last one will take.
  if (limit > 0 && longest_save_ == 0 && now() >= limit / 2) events |= time_to_save;
  // There must be time for another step and a save, even if both are slower than ever.
  if (limit > 0 && now() + 1.5 * (longest_step_ + longest_save_) >= limit) events |= deadline;
  for (const SignalWatch& watch : watches_) {
    if (watch.pending()) events |= signalled;
  }
  return events;
}

void SaveTimer::forget_signals() {
  for (SignalWatch& watch : watches_) watch.forget();
}

double SaveTimer::now() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - origin_).count();
}

void SaveTimer::step_ended() {
  if (step_start_ >= 0) longest_step_ = std::max(longest_step_, now() - step_start_);
}

void SaveTimer::saved_since(double start) {
  last_save_ = now();
  longest_save_ = std::max(longest_save_, last_save_ - start);
}

}  // namespace talweg::detail
