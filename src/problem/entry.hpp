#pragma once

#include <memory>
#include <optional>
#include <string>

#include <talweg/curvature.hpp>

#include "comm/placement.hpp"
#include "problem/configuration.hpp"

namespace talweg::detail {

/// Talweg's copy of per-entry bounds.
struct BoundArrays {
  Tensor lower, upper;
  std::uint64_t checksum = 0;  ///< for the ranks to compare
};

/// Where a parameter's state arrays are.
struct StateArrays {
  const Variant* variant = nullptr;  ///< what the arrays were allocated for; null until then
  Buffer first;                      ///< shares the ownership of an arena
  std::int64_t pitch = 0;            ///< elements from one array to the next
  Shape strides;                     ///< of each array, unless the state is sharded
  /// With `shard_state`, the intervals that this rank keeps, which lie end to end in each array.
  std::optional<std::vector<Interval>> shard;
  std::shared_ptr<Blocks> blocks{};  ///< if the variant has them
  std::uint64_t layout_hash = 0;     ///< of the recipe that the blocks were cut by
  /// With a shard, the whole direction and result of a product, once one has been asked for.
  ProductArrays request_buffers{};
};

/// Everything that an optimizer knows of one parameter. The members that each step reads come
/// first.
struct Entry {
  ParameterStep step;
  bool has_gradient = false;  ///< whether a gradient is bound, and not marked absent
  bool marked_absent = false;
  bool donated = false;
  bool ready = false;      ///< the caller has said that this step's gradient is complete
  bool apart = false;      ///< it has had a local step since the replicas were last averaged
  bool is_placed = false;  ///< whether the ranks have checked that they own each element once
  bool in_layer = false;
  bool replicas_compared = false;
  Placement placement;
  std::int64_t sequence = 0;  ///< how many parameters were added before it
  std::string name;
  Tensor values;
  Tensor gradient;
  Configuration configuration;
  std::unique_ptr<BoundArrays> bounds;
  Tensor weights, scales;
  std::optional<OpeningOptions> opening;  ///< from its first step, save or load
  StateArrays state;

  /// Sets the options. Call it again once the global shape is known, because that shape decides
  /// whether the method or its companion runs.
  void install(Configuration next) {
    configuration = std::move(next);
    part_of(*configuration.recipe).assign_to(step);
  }

  /// Returns `whole` if it suits this parameter, and otherwise its companion.
  const Recipe& part_of(const Recipe& whole) const {
    return in_layer ? whole : whole.for_shape(placement.global_shape);
  }

  bool owns_nothing() const { return !placement.replicated() && values.size() == 0; }

  /// The recipe that the caller asked for. The one that runs, which may be its companion, is in
  /// `step`.
  const Recipe& recipe() const { return *configuration.recipe; }
  const Variant& variant() const { return *step.recipe->variant; }

  bool has_current_state() const {
    return state.variant == &variant() && state.layout_hash == step.recipe->layout_hash;
  }

  /// Where a region of this rank's array starts in the global one.
  Shape global_offset(const Region& region) const {
    Shape offset = region.offset;
    if (placement.kind != Placement::Kind::box || values.size() == 0) return offset;
    for (int axis = 0; axis < offset.rank(); ++axis) offset[axis] += placement.offset[axis];
    return offset;
  }
};

}  // namespace talweg::detail
