#include "persistence/signals.hpp"

#include <array>
#include <atomic>
#include <csignal>
#include <mutex>

namespace talweg::detail {
namespace {

struct Watched {
  std::atomic<std::uint32_t> count{0};
  int watches = 0;
  struct sigaction earlier {};
};

static_assert(std::atomic<std::uint32_t>::is_always_lock_free);

std::array<Watched, NSIG> by_signal;
std::mutex changing;

Watched& watched(int signal) { return by_signal[signal]; }

void note(int signal) { ++watched(signal).count; }

}  // namespace

SignalWatch::SignalWatch(int signal) : signal_(signal) {
  forget();
  const std::lock_guard lock(changing);
  if (watched(signal).watches++ > 0) return;
  struct sigaction action {};
  action.sa_handler = note;
  action.sa_flags = SA_RESTART;  // so that the signal does not abort a write in progress
  sigemptyset(&action.sa_mask);
  sigaction(signal, &action, &watched(signal).earlier);
}

SignalWatch::~SignalWatch() {
  const std::lock_guard lock(changing);
  if (--watched(signal_).watches == 0) sigaction(signal_, &watched(signal_).earlier, nullptr);
}

bool SignalWatch::pending() const { return watched(signal_).count != seen_; }

void SignalWatch::forget() { seen_ = watched(signal_).count; }

}  // namespace talweg::detail
