#pragma once

#include "methods/method.hpp"
#include "methods/optimizer_options.hpp"
#include "methods/schedule.hpp"

namespace talweg::detail {

/// Options that several methods declare, for the code that those methods share. A method without
/// such an option has the value given here.
struct SharedOptions {
  double lr = 0;
  double weight_decay = 0;
  bool decoupled_weight_decay = true;
  std::int64_t max_root_failures = 0;
};

/// A method together with a checked value for each of its options.
struct Recipe {
  const Method* method = nullptr;
  const Variant* variant = nullptr;

  /// Every option by name, to print, compare and store. The typed members below hold the same
  /// values.
  Settings settings;
  std::shared_ptr<const OptionStruct> method_options;
  OptimizerOptions optimizer;
  ScheduleOptions schedule;
  KernelOptions kernel;
  SharedOptions shared;

  std::uint64_t hash = 0;            ///< of all settings
  std::uint64_t layout_hash = 0;     ///< of the settings that decide how blocks are laid out
  std::uint64_t direction_hash = 0;  ///< of the settings that a BlockRule reads

  std::shared_ptr<const Recipe> companion;  ///< for the shapes that the method does not suit

  /// The method's own options. `Struct` is the struct that declares them, or a base of it.
  template <class Struct>
  const Struct& options() const {
    return static_cast<const Struct&>(*method_options);
  }

  /// The learning rate of the step that follows `completed` ones.
  double lr_after(std::int64_t completed) const {
    return scheduled_lr(schedule, shared.lr, completed);
  }

  /// Returns this recipe if the method suits the shape, and otherwise the companion.
  const Recipe& for_shape(const Shape& shape) const {
    return companion && !method->suits(*this, shape) ? *companion : *this;
  }

  /// Whether state that was made for one of the two recipes also serves the other.
  bool same_state(const Recipe& other) const {
    return variant == other.variant && layout_hash == other.layout_hash &&
           kernel.takes_logarithms == other.kernel.takes_logarithms &&
           (!companion || companion->same_state(*other.companion));
  }

  /// Makes this the recipe by which a parameter is updated.
  void assign_to(ParameterStep& parameter) const {
    parameter.recipe = this;
    parameter.options = kernel;
  }
};

/// The options that every method takes: `method` itself, the schedule, and gradient filters.
const OptionTable& common_options();

/// Returns the default method if `given` names none.
const Method& method_named_in(const Assignments& given);

/// Which options a recipe may be given, beside the common ones and its method's.
enum class OptionScope { method_only, with_optimizer };

/// Throws if an option is unknown, out of range, or not one that the method can take.
Recipe make_recipe(const Assignments& given, OptionScope scope = OptionScope::method_only);

/// Throws if an option is not usable in `type`, as `eps=1e-50` is not in float.
void check_precision(const Recipe& recipe, ScalarType type);

}  // namespace talweg::detail
