#pragma once

// How defaults, stored options and the caller's options combine into recipes.

#include <memory>
#include <set>

#include "methods/recipe.hpp"

namespace talweg::detail {

/// Whether ranks take the step after `completed` ones on their own gradients (post-local SGD).
inline bool steps_locally(const OptimizerOptions& options, const Comm& comm,
                          std::int64_t completed) {
  return comm.size() > 1 && options.period > 0 && completed >= options.local_after;
}

/// The options of an optimizer, or of one parameter.
struct Configuration {
  Assignments restored;  ///< by a load, or chosen by Talweg as the run began
  Assignments given;     ///< by the caller; these beat the restored ones
  std::shared_ptr<const Recipe> recipe;
  Assignments implied{};  ///< by the method; both kinds above beat these

  Assignments merged() const { return implied.with(restored).with(given); }
};

/// The values that a run gave its options before its first step, as `key=value` words. A program
/// that is started again gives the same ones, and they must not undo what the run has set since.
class OpeningOptions {
 public:
  OpeningOptions() = default;

  /// From `text()`.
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

Configuration configure_optimizer(Assignments restored, Assignments given);

/// With no options of its own, the parameter shares the optimizer's recipe.
Configuration configure_parameter(const Configuration& optimizer, Assignments restored,
                                  Assignments given);

/// The resolved values that a parameter does not take from its optimizer.
Assignments own_options(const Configuration& parameter);

/// The entry in `after` of the first option of this lifetime whose value differs, or null.
const Settings::Entry* first_change(const Recipe& before, const Recipe& after, Lifetime lifetime);

/// Throws if going from one recipe to the other would leave existing state without meaning.
void check_state_survives(const Recipe& before, const Recipe& after);

}  // namespace talweg::detail
