#pragma once

#include "methods/method.hpp"

namespace talweg::detail {

/// A method with every option resolved.
struct Recipe {
  const Method* method;
  const Variant* variant;
  Settings settings;
  std::uint64_t hash;  ///< of the settings

  /// With blocks: a hash of what their state is laid out by, and one of what a BlockRule reads.
  std::uint64_t layout_hash = 0, direction_hash = 0;

  std::shared_ptr<const Recipe> companion{};  ///< see Method::suits

  /// This, or the companion.
  const Recipe& for_shape(const Shape& shape) const {
    return companion && !method->suits(settings, shape) ? *companion : *this;
  }

  /// Whether the state of one serves the other.
  bool same_state(const Recipe& other) const {
    return variant == other.variant && layout_hash == other.layout_hash &&
           (!companion || companion->same_state(*other.companion));
  }
};

/// The options that every method takes: `method` itself, the schedule, and gradient filters.
const OptionTable& common_options();

/// The default one if `given` names none.
const Method& method_named_in(const Assignments& given);

/// Checks `given` against the common options, the named method's, and those in `more`.
Recipe make_recipe(const Assignments& given, const OptionTable* more = nullptr);

/// Throws if an option is not usable in `type`, as `eps=1e-50` is not in float.
void check_precision(const Recipe& recipe, ScalarType type);

}  // namespace talweg::detail
