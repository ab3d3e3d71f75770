#include "persistence/save_timer.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>

namespace talweg::detail {

double seconds_left_in_job() {
  const char* text = std::getenv("SLURM_JOB_END_TIME");
  if (text == nullptr) return 0;
  const double left = std::difftime(std::strtoll(text, nullptr, 10), std::time(nullptr));
  constexpr double time_to_exit = 10;
  return left > 0 ? left - std::min(time_to_exit, left / 10) : 0;
}

void SaveTimer::start(const CheckpointOptions& options) {
  using Signals = CheckpointOptions::Signals;
  options_ = options;
  const Signals chosen = options.signals;
  const bool both = chosen == Signals::both || chosen == Signals::all;
  if (chosen == Signals::usr1 || both) watches_.emplace_back(SIGUSR1);
  if (chosen == Signals::term || both) watches_.emplace_back(SIGTERM);
  if (chosen == Signals::usr2 || chosen == Signals::all) watches_.emplace_back(SIGUSR2);
  if (chosen == Signals::interrupt || chosen == Signals::all) watches_.emplace_back(SIGINT);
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
