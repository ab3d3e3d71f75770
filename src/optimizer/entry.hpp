#pragma once

#include <memory>
#include <string>

#include "optimizer/configuration.hpp"

namespace talweg::detail {

/// Talweg's copy of per-entry bounds.
struct BoundArrays {
  Tensor lower, upper;
  std::uint64_t checksum = 0;  ///< for the ranks to compare
};

/// Where a parameter's state arrays are.
struct StateArrays {
  const Variant* variant = nullptr;  ///< what they were allocated for; null until then
  Buffer first;                      ///< shares the ownership of an arena
  std::int64_t pitch = 0;            ///< elements from one array to the next
  Shape strides;
};

/// Everything that an optimizer knows of one parameter. What each step reads comes first.
struct Entry {
  Turn turn;
  bool has_gradient = false;  ///< one is bound, and not marked absent
  bool marked_absent = false;
  bool donated = false;
  bool replicas_compared = false;
  std::string name;
  Tensor values;
  Tensor gradient;
  Configuration configuration;
  std::unique_ptr<BoundArrays> bounds;
  StateArrays state;

  void install(Configuration next) {
    configuration = std::move(next);
    turn.recipe = configuration.recipe.get();
  }

  const Recipe& recipe() const { return *turn.recipe; }
};

}  // namespace talweg::detail
