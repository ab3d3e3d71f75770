#pragma once

// For a factorisation with many short phases, where a launch for each phase would take longer than
// the work. One launch covers the whole batch: each matrix gets a crew, which is a team on a GPU
// and one thread on the host, and barriers separate the phases.

#include "dense/loops.hpp"

namespace talweg::detail {

struct TeamCrew {
  const Team& team;

  /// One phase. It calls `body(i)` for each i < count, in any order.
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void each(int count, const Body& body) const {
    for (int i = team.team_rank(); i < count; i += team.team_size()) body(i);
    team.team_barrier();
  }
};

struct ThreadCrew {
  template <class Body>
  KOKKOS_FORCEINLINE_FUNCTION void each(int count, const Body& body) const {
    for (int i = 0; i < count; ++i) body(i);
  }
};

template <class Work>
struct CrewsOnDevice {
  Work work;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    work(TeamCrew{team}, team.league_rank());
  }
};

/// Calls `work(crew, b)` for each matrix b < count, on all threads of that matrix's crew.
template <class Work>
void with_crews(Worker& worker, Index count, const Work& work) {
  if (worker.on_device())
    return launch_teams(*worker.launcher(), worker.label(), count, CrewsOnDevice<Work>{work});
  const auto body = [&](Index first, Index last) {
    for (Index b = first; b < last; ++b) work(ThreadCrew(), b);
  };
  worker.spread(count, std::cref(body));
}

}  // namespace talweg::detail
