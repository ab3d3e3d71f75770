#pragma once

// On a machine with more busy threads than cores, as a login node often is, a team of OpenMP's
// threads waits a whole time slice for one that is not running. A kernel of microseconds then takes
// milliseconds. So once that has happened, the calling thread does short launches by itself for a
// while. The tasks stay the same, and so do the results.

#include <chrono>

namespace talweg::detail {

class Crowding {
 public:
  using Clock = std::chrono::steady_clock;

  /// That of the calling thread.
  static Crowding& here();

  /// Until when a launch that starts `now` does better without a team. It is `now` unless a team
  /// has stalled of late.
  Clock::time_point alone_until(Clock::time_point now) const {
    return now < calm_from_ ? now + stall_ : now;
  }

  /// A team has ended `now`, after `elapsed`, where one thread would have needed `work`.
  void note(Clock::time_point now, Clock::duration elapsed, Clock::duration work);

 private:
  Clock::time_point calm_from_;
  Clock::duration stall_{};
};

/// While it lives, a BLAS that uses OpenMP stays on the calling thread, as it does within a team.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();

 private:
  int before_ = 0;
};

}  // namespace talweg::detail
