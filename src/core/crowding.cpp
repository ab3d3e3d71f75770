#include "core/crowding.hpp"

#ifdef _OPENMP
#include <omp.h>
#endif

#include <algorithm>

namespace talweg::detail {

Crowding& Crowding::here() {
  thread_local Crowding own;
  return own;
}

void Crowding::note(Clock::time_point now, Clock::duration elapsed, Clock::duration work) {
  // Waking a thread takes less than this, and waiting for a core takes more.
  constexpr std::chrono::microseconds shortest_stall(500);
  constexpr Clock::duration longest_stall = std::chrono::milliseconds(50);
  // Trying the team again then costs at most about 5% of the time.
  constexpr int stalls_between_tries = 20;
  if (elapsed - work < shortest_stall) return;
  stall_ = std::min(elapsed - work, longest_stall);
  calm_from_ = now + stalls_between_tries * stall_;
}

#ifdef _OPENMP
SerialBlas::SerialBlas() : before_(omp_get_max_threads()) { omp_set_num_threads(1); }
SerialBlas::~SerialBlas() { omp_set_num_threads(before_); }
#else
SerialBlas::SerialBlas() = default;
SerialBlas::~SerialBlas() { static_cast<void>(before_); }
#endif

}  // namespace talweg::detail
