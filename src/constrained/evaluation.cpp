#include "constrained/evaluation.hpp"

#include <cmath>

#include "constrained/passes.hpp"

namespace talweg::detail {
namespace {

struct InspectEvaluation {
  // A linear function has no use for a second slope, so that sum holds its value.
  enum Sum { slope_before, slope_after, linear_value = slope_after, magnitude, guessed_slope };
  enum Maximum { outside, accepted_outside, largest, largest_accepted, move, width };

  bool has_derivatives, is_first;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, Plane::evaluated);
    const auto before = entries.read(Plane::accepted);
    const auto x = entries.map([&](int i) { return clamp(at.x[i], at.lower[i], at.upper[i]); });
    const auto s = entries.map([&](int i) { return x[i] - before[i]; });
    entries.keep_largest(outside, [&](int i) { return x[i] - at.x[i]; });
    entries.write(Plane::evaluated, x);
    entries.keep_largest(accepted_outside, [&](int i) {
      return clamp(before[i], at.lower[i], at.upper[i]) - before[i];
    });
    entries.keep_largest(largest, [&](int i) { return x[i]; });
    entries.keep_largest(largest_accepted, [&](int i) { return before[i]; });
    entries.keep_largest(move, [&](int i) { return s[i]; });
    entries.keep_largest(width, [&](int i) { return at.width(i); });

    const double widest = entries.facts.widest_box;
    for (int k = 0; k < entries.functions(); ++k) {
      const int first = k * Evaluation::sums;
      const GradientPlanes planes = entries.gradient(k);
      const bool is_linear = planes.accepted == planes.evaluated;
      const auto old = entries.read(planes.accepted);
      entries.add(first + slope_before, [&](int i) { return old[i] * s[i]; });
      if (!has_derivatives && !is_linear) continue;
      const auto fresh = entries.read(planes.evaluated);
      if (k == 0) {
        const auto steepest = entries.read(Plane::steepest);
        const double kept = is_first ? 0 : 1;
        entries.write(Plane::steepest, entries.map([&](int i) {
          return at_least(kept * steepest[i], fabs(fresh[i]) <= DBL_MAX ? fabs(fresh[i]) : 0);
        }));
      }
      const auto& factor = is_linear ? x : s;
      entries.add(first + slope_after, [&](int i) { return fresh[i] * factor[i]; });
      entries.add(first + magnitude, [&](int i) { return fabs(fresh[i] * x[i]); });
      if (!entries.facts.is_guessed || entries.has_scale()) continue;
      entries.add(first + guessed_slope,
                  [&](int i) { return fabs(fresh[i]) * (at.width(i) > widest ? 1 : 0); });
    }
  }
};

}  // namespace

Evaluation::Function Evaluation::lagrangian(const std::vector<double>& multipliers) const {
  Function sum;
  for (std::size_t k = 0; k < functions.size(); ++k) {
    sum.slope_before += multipliers[k] * functions[k].slope_before;
    sum.slope_after += multipliers[k] * functions[k].slope_after;
  }
  return sum;
}

void Evaluation::inspect(Planes& planes, const BoundConstraints& constraints, bool is_first) {
  using Kernel = InspectEvaluation;
  static const std::string label = "talweg::constrained::inspect";
  planes.run(label, Kernel{has_derivatives, is_first}, sums * planes.functions(), true);
  is_finite = true;
  for (int k = 0; k < planes.functions(); ++k) {
    Function& function = functions[k];
    const auto sum = [&](int slot) { return planes.sum(k * sums + slot); };
    const bool is_linear = k > 0 && constraints[k - 1].is_linear;
    if (is_linear) function.value = sum(Kernel::linear_value);
    function.slope_before = sum(Kernel::slope_before);
    function.slope_after = is_linear ? function.slope_before : sum(Kernel::slope_after);
    function.magnitude = sum(Kernel::magnitude);
    function.guessed_slope = sum(Kernel::guessed_slope);
    is_finite = is_finite && std::isfinite(function.value) && std::isfinite(function.magnitude);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i)
    parameters[i] = {planes.largest(Kernel::largest, i),
                     planes.largest(Kernel::largest_accepted, i), planes.largest(Kernel::width, i)};
  outside = planes.largest(Kernel::outside);
  accepted_outside = planes.largest(Kernel::accepted_outside);
  has_moved = planes.largest(Kernel::move) > 0;
  is_boxed = planes.largest(Kernel::width) < no_bound;
}

}  // namespace talweg::detail
