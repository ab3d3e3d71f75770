#pragma once

// How defaults, stored options and the caller's options combine into recipes.

#include <memory>
#include <set>

#include "methods/recipe.hpp"

namespace talweg::detail {

/// Whether, after `completed` steps, each rank takes the next step on its own gradients (post-local
/// SGD).
inline bool steps_locally(const OptimizerOptions& options, const Comm& comm,
                          std::int64_t completed) {
  return comm.size() > 1 && options.period > 0 && completed >= options.local_after;
}

/// The options of an optimizer, or of one parameter.
struct Configuration {
  Assignments restored;  ///< restored by a load, or chosen by Talweg as the run began
  Assignments given;     ///< given by the caller; these override `restored`
  std::shared_ptr<const Recipe> recipe;
  Assignments implied{};  ///< implied by the method; `restored` and `given` override these
  bool on_device = false;

  Assignments merged() const { return implied.with(restored).with(given); }
};

/// The option values that the caller gave before a run's first step, as `key=value` words. A
/// program that is restarted gives the same values again, and they must not undo the changes that
/// the run has made since.
class OpeningOptions {
 public:
  OpeningOptions() = default;

  /// Parses the output of `text()`.
  explicit OpeningOptions(std::string_view text);

  /// Notes the changeable options among `given`, which `settings` has resolved.
  void add(const Assignments& given, const Settings& settings);

  /// Returns `given` without the opening values for which `stored` has a replacement.
  Assignments remove_from(Assignments given, const Settings& settings,
                          const Assignments& stored) const;

  std::string text() const;

 private:
  std::set<std::string> words_;
};

/// Resolves an optimizer's options into a recipe. Throws if they are invalid.
Configuration configure_optimizer(Assignments restored, Assignments given, bool on_device);

/// Resolves a parameter's options. A parameter with no options of its own shares the optimizer's
/// recipe.
Configuration configure_parameter(const Configuration& optimizer, Assignments restored,
                                  Assignments given);

/// The resolved values that a parameter does not take from its optimizer.
Assignments own_options(const Configuration& parameter);

/// Finds the first option of this lifetime whose value differs between the recipes. Returns its
/// entry in `after`, or null if none differs.
const Settings::Entry* first_change(const Recipe& before, const Recipe& after, Lifetime lifetime);

/// Throws if state that was made under `before` would have no meaning under `after`.
void check_state_survives(const Recipe& before, const Recipe& after);

}  // namespace talweg::detail
