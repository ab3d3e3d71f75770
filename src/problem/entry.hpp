#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <talweg/curvature.hpp>

#include "comm/placement.hpp"
#include "methods/block_grid.hpp"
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
  Buffer first;                      ///< the first array; it shares ownership of the allocation
  std::int64_t pitch = 0;            ///< elements from one array to the next
  Shape strides;                     ///< the strides of each array, unless the state is sharded
  /// With `shard_state`, the intervals that this rank keeps, which lie end to end in each array.
  std::optional<std::vector<Interval>> shard;
  std::shared_ptr<BlockGrid> blocks{};  ///< null unless the variant keeps state by block
  std::uint64_t layout_hash = 0;        ///< the layout hash of the recipe that cut the blocks
  /// With sharded state, full-size buffers for the direction and the result of a product. They are
  /// allocated once a product is requested.
  ProductArrays request_buffers{};
  void* floats = nullptr;   ///< the array Variant::first_float, if there is one
  Logarithms logarithms{};  ///< empty unless the parameter has any; never sharded
};

/// This rank's part of one of the caller's arrays, which a checkpoint holds.
struct PlacedArray {
  Tensor values;
  Placement placement;
  bool is_placed = false;  ///< whether the ranks have checked that they own each element once

  bool owns_nothing() const { return !placement.replicated() && values.size() == 0; }

  /// Where a region of this rank's array starts in the global array.
  Shape global_offset(const Region& region) const {
    Shape offset = region.offset;
    if (placement.kind != Placement::Kind::box || values.size() == 0) return offset;
    for (int axis = 0; axis < offset.rank(); ++axis) offset[axis] += placement.offset[axis];
    return offset;
  }
};

/// The arrays that are saved and loaded, and never stepped.
using Extras = std::map<std::string, PlacedArray>;

/// Everything that an optimizer knows of one parameter. The members that each step reads come
/// first.
struct Entry : PlacedArray {
  ParameterStep step;
  bool has_gradient = false;  ///< whether a gradient is bound, and not marked absent
  bool marked_absent = false;
  bool donated = false;
  bool ready = false;  ///< the caller has said that this step's gradient is complete
  /// Whether the parameter has had a local step since its replicas were last averaged.
  bool apart = false;
  bool in_layer = false;
  bool replicas_compared = false;
  std::int64_t sequence = 0;  ///< how many parameters were added before it
  std::string name;
  Tensor gradient;
  Tensor jacobian;
  Configuration configuration;
  std::unique_ptr<BoundArrays> bounds;
  Tensor weights, scales;
  Tensor log_flags;  ///< they take the place of the option `transform`
  Tensor prior_mean, prior_deviation;
  /// For each constraint, the caller's gradient or a copy of the coefficients. It may be empty.
  std::vector<Tensor> constraint_arrays;
  std::uint64_t coefficients_checksum = 0;  ///< for the ranks to compare
  std::optional<OpeningOptions> opening;    ///< set at the parameter's first step, save or load
  StateArrays state;

  /// The arrays beside the bounds that the caller may set, and that replicas must have alike.
  static constexpr std::pair<const char*, Tensor Entry::*> settings[] = {
      {"weights", &Entry::weights},
      {"scales", &Entry::scales},
      {"flags for logarithms", &Entry::log_flags},
      {"prior means", &Entry::prior_mean},
      {"prior deviations", &Entry::prior_deviation}};

  bool has_settings() const {
    return std::any_of(std::begin(settings), std::end(settings),
                       [&](const auto& one) { return static_cast<bool>(this->*one.second); });
  }

  /// Sets the options. Call this again once the global shape is known, because that shape decides
  /// whether the method or its companion runs.
  void install(Configuration next) {
    configuration = std::move(next);
    part_of(*configuration.recipe).assign_to(step);
  }

  /// Returns the recipe `whole` if it suits this parameter, and otherwise its companion recipe.
  const Recipe& part_of(const Recipe& whole) const {
    return in_layer ? whole : whole.for_shape(placement.global_shape);
  }

  /// The recipe that the caller asked for. The recipe that runs is `step.recipe`, which may be the
  /// companion.
  const Recipe& recipe() const { return *configuration.recipe; }

  const Variant& variant() const {
    const Variant& own = *step.recipe->variant;
    const bool has_more = !constraint_arrays.empty() && step.recipe->method->takes.inequalities;
    return has_more ? with_numbered_arrays(own, {"constraint"}, length(constraint_arrays)) : own;
  }

  bool has_logarithms() const { return log_flags || step.options.takes_logarithms; }

  bool has_current_state() const {
    return state.variant == &variant() && state.layout_hash == step.recipe->layout_hash;
  }
};

}  // namespace talweg::detail
