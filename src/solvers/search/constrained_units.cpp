// How a ConstrainedSearch finds the units of entries that start as zeros.

#include <algorithm>
#include <cmath>

#include "solvers/search/constrained_search.hpp"
#include "solvers/search/passes.hpp"

namespace talweg::detail {
namespace {

/// An entry that starts as 0 beside others shows no unit of its own. It takes the longest move that
/// changes some function by that function's number, if this is far below its parameter's size.
struct SizeZeros {
  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    if (entries.facts.is_guessed || entries.has_scale()) return;
    const auto x = entries.read(Vector::evaluated);
    auto reach = entries.map([](int) { return 0.0; });
    for (int k = 0; k < entries.functions(); ++k) {
      const auto g = entries.read(entries.gradient(k).evaluated);
      const double change = entries.number(k);
      for (int i = 0; i < entries.size; ++i)
        reach[i] = g[i] != 0 ? at_least(reach[i], change / fabs(g[i])) : reach[i];
    }
    const double most = threshold::least_size * entries.facts.typical;
    entries.write(Vector::sizes,
                  entries.map([&](int i) { return x[i] == 0 && reach[i] < most ? reach[i] : 0; }));
  }
};

}  // namespace

/// Whether some violation is so large that the entries are as good as zeros beside it.
bool ConstrainedSearch::starts_as_residue() const {
  for (int k = 1; k < functions() && !sizes_.is_scaled(); ++k) {
    const double magnitude = evaluation_.functions[k].magnitude;
    const double violation = evaluated_violation(k);
    if (magnitude > 0 && magnitude < threshold::default_tolerance(vectors_.precision()) * violation)
      return true;
  }
  return false;
}

/// Zeros say nothing of their unit. But a constraint says how far it is to its limit, and a misfit
/// cannot fall below 0.
void ConstrainedSearch::guess_unit() {
  constrained_.is_blind = false;
  const bool is_residue = starts_as_residue();
  if (is_residue) {
    sizes_.disown_start();
    sizes_.publish(evaluation_.parameters);
    Search::inspect();
    for (Evaluation::Function& function : evaluation_.functions) function.magnitude = 0;
  }
  if (!sizes_.has_guess()) return;
  double to_violated = 0;
  double to_met = 0;
  for (const Side& side : sides_) {
    const double distance = side.sign * (evaluation_.values[side.function] - side.level) /
                            evaluation_.functions[side.function].guessed_slope;
    if (!std::isfinite(distance) || std::abs(side.level) >= no_bound) continue;
    double& kept = distance > 0 || side.is_equality ? to_violated : to_met;
    kept = std::max(kept, std::abs(distance));
  }
  const Evaluation::Function& objective = evaluation_.functions[0];
  const double to_zero = evaluation_.values[0] / objective.guessed_slope;
  constrained_.is_blind = objective.guessed_slope > 0;
  double& unit = state_.sizes.unit;
  unit = to_met > 0 ? to_met : 1;
  if (to_zero > 0)
    unit = std::clamp(threshold::clearly * to_zero, unit / threshold::diverged, unit);
  if (to_violated > 0) unit = is_residue ? std::min(to_violated, 1.0) : to_violated;
  judge_.begin(evaluation_.values[0], objective.magnitude + objective.guessed_slope * unit);
  sizes_.publish(evaluation_.parameters);
}

/// The objective can change by its own value, and a constraint must change by its violation.
void ConstrainedSearch::size_zeros() {
  static const std::string label = "talweg::search::size_zeros";
  double* changes = vectors_.numbers();
  changes[0] = std::max(evaluation_.functions[0].magnitude, std::abs(evaluation_.values[0]));
  for (int k = 1; k < functions(); ++k) {
    const double violation = evaluated_violation(k);
    changes[k] = violation > 0 ? violation + evaluation_.functions[k].magnitude : 0;
  }
  vectors_.run(label, SizeZeros{}, 0, 0);
}

void ConstrainedSearch::shrink_guess(double length) {
  const double factor = length / options().first_step;
  if (factor * threshold::clearly > 1 || !sizes_.has_guess()) return;
  state_.sizes.unit *= factor;
  constrained_.reference *= factor;
}

}  // namespace talweg::detail
