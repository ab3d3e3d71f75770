#pragma once

// What an Engine puts into the handshake that opens each of its collective calls.

#include "comm/comm.hpp"

namespace talweg::detail {

/// The bits of Handshake::flags.
enum HandshakeFlag : std::uint32_t {
  needs_pipeline = 1U << 0U,
  lacks_gradient = 1U << 1U,
  has_ready_gradient = 1U << 2U,
  has_objective = 1U << 3U,
  lacks_objective = 1U << 4U,
  first_event = 1U << 16U,
};

/// The indexes of Handshake::sums.
enum HandshakeSum { total_weight, objective_weight, weighted_objective, surplus_of_points };

inline bool has(const Handshake& handshake, HandshakeFlag flag) {
  return (handshake.flags & flag) != 0;
}

}  // namespace talweg::detail
