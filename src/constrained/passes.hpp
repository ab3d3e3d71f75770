#pragma once

// The parts that the kernels of all ConstrainedSearches share.

#include "constrained/entries.hpp"
#include "constrained/outlook.hpp"

namespace talweg::detail {

/// A point and its bounds.
template <class Entries>
struct Boxed {
  typename Entries::Input x, lower, upper;

  KOKKOS_FORCEINLINE_FUNCTION Boxed(const Entries& entries, int plane)
      : x(entries.read(plane)), lower(entries.lower()), upper(entries.upper()) {}

  KOKKOS_FORCEINLINE_FUNCTION double width(int i) const { return upper[i] - lower[i]; }
};

/// The entries' sizes at the evaluated point. A size is the caller's scale, or the parameter's
/// largest entry, but no more than the entry's box. One array may mix units, though. So an entry
/// gets less if a smaller move already changes some function by as much as all entries do. An
/// entry that makes up the objective's whole gradient has no others to be compared with. It keeps
/// its last size, or its starting value, if that is far below its parameter's size.
///
/// With `prefers_box`, or for a parameter that has started as zeros, a box that is not absurdly
/// wide is itself the size. The pass's first numbers are each Evaluation::Function::magnitude.
template <class Entries>
KOKKOS_FORCEINLINE_FUNCTION auto sizes_of(const Entries& entries, const Boxed<Entries>& at,
                                          bool prefers_box) {
  const ParameterFacts& facts = entries.facts;
  const bool has_scale = entries.has_scale();
  const double widest = (prefers_box || facts.is_guessed) && !has_scale ? facts.widest_box : 0;
  const double typical = at_least(facts.typical, facts.current);
  const auto scale = entries.scale();
  auto size = entries.map([&](int i) { return scale[i] > 0 ? scale[i] : typical; });
  const auto before = entries.read(Plane::sizes);
  for (int k = 0; k < entries.functions() && !has_scale && facts.largest_width > widest; ++k) {
    const auto g = entries.read(entries.gradient(k).evaluated);
    const double magnitude = entries.number(k);
    for (int i = 0; i < entries.size; ++i) {
      const double others = magnitude - fabs(g[i] * at.x[i]);
      const double enough = at_least(
          magnitude / fabs(g[i]), at_most(1e-12 * typical, at.x[i] == 0 ? typical : fabs(at.x[i])));
      const double known = before[i] > 0 ? before[i] : fabs(at.x[i]);
      const double alone = k == 0 && known > 0 && known < 1e-6 * typical ? known : size[i];
      size[i] = at_most(size[i], others > 1e-3 * magnitude ? enough : alone);
    }
  }
  const double own_share = has_scale ? 1e-3 : 1;
  return entries.map([&](int i) {
    const double box = at.width(i) > 0 ? at.width(i) : DBL_MAX;
    return box <= widest ? box : at_most(at_least(size[i], own_share * fabs(at.x[i])), box);
  });
}

/// What a small change of an entry is relative to: its own magnitude, unless it is near 0 or in a
/// narrow box.
template <class Entries, class Sizes>
KOKKOS_FORCEINLINE_FUNCTION auto magnitudes(const Entries& entries, const Boxed<Entries>& at,
                                            const Sizes& size) {
  const double current = entries.facts.current;
  return entries.map([&](int i) {
    return at_most(at_least(fabs(at.x[i]), 0.1 * at_most(size[i], current)), at.width(i));
  });
}

/// Makes the evaluated point `at` and its gradients the accepted ones. Sum k gets function k's
/// ConstrainedState::variations, and `also(k, gradient)` sees each gradient on its way.
template <class Entries, class Also>
KOKKOS_FORCEINLINE_FUNCTION void accept_evaluated(const Entries& entries, const Boxed<Entries>& at,
                                                  const typename Entries::Column& size,
                                                  const Also& also) {
  entries.write(Plane::accepted, at.x);
  entries.write(Plane::sizes, size);
  const auto magnitude = magnitudes(entries, at, size);
  for (int k = 0; k < entries.functions(); ++k) {
    const GradientPlanes planes = entries.gradient(k);
    const auto gradient = entries.read(planes.evaluated);
    also(k, gradient);
    if (planes.accepted != planes.evaluated) entries.write(planes.accepted, gradient);
    entries.add(k, [&](int i) { return fabs(gradient[i]) * magnitude[i]; });
  }
}

/// The Lagrangian's gradient at the accepted point. The multipliers are the pass's numbers from
/// `first_multiplier` on.
template <class Entries>
struct Lagrangian {
  typename Entries::Column gradient;
  typename Entries::Column terms;  ///< |the objective's part| + |the constraints' part|
  typename Entries::Column pull;   ///< the sum of each constraint's |part|

  KOKKOS_FORCEINLINE_FUNCTION Lagrangian(const Entries& entries, int first_multiplier)
      : gradient(entries.all(0)), terms(entries.all(0)), pull(entries.all(0)) {
    for (int k = 1; k < entries.functions(); ++k) {
      const double multiplier = entries.number(first_multiplier + k);
      if (multiplier == 0) continue;
      const auto own = entries.read(entries.gradient(k).accepted);
      for (int i = 0; i < entries.size; ++i) {
        gradient[i] += multiplier * own[i];
        pull[i] += fabs(multiplier * own[i]);
      }
    }
    const double weight = entries.number(first_multiplier);
    const auto objective = entries.read(Plane::gradient);
    for (int i = 0; i < entries.size; ++i) {
      const double of_objective = weight * objective[i];
      terms[i] = fabs(of_objective) + fabs(gradient[i]);
      gradient[i] += of_objective;
    }
  }
};

/// Measures the Outlook at the accepted point, for the step to `target`.
template <class Entries>
KOKKOS_FORCEINLINE_FUNCTION void look_out(const Entries& entries, const Boxed<Entries>& at,
                                          const typename Entries::Input& size,
                                          const typename Entries::Input& target,
                                          int first_multiplier) {
  const Lagrangian<Entries> lagrangian(entries, first_multiplier);
  const auto& r = lagrangian.gradient;
  const auto& terms = lagrangian.terms;
  const auto room = entries.map([&](int i) {
    const double below = at.x[i] - at.lower[i];
    const double above = at.upper[i] - at.x[i];
    return r[i] > 0 ? below : above;
  });
  const auto projected = entries.map([&](int i) { return at_most(fabs(r[i]), room[i]); });
  entries.add(Outlook::gap_sum, [&](int i) { return fabs(r[i]) * at_most(room[i], size[i]); });
  entries.add(Outlook::terms_sum, [&](int i) { return terms[i] * at_most(room[i], size[i]); });
  entries.add(Outlook::squares_sum, [&](int i) { return square(room[i] > 0 ? r[i] : 0); });
  entries.keep_largest(Outlook::gradient_maximum, [&](int i) { return projected[i]; });

  const auto move = entries.map([&](int i) { return fabs(target[i] - at.x[i]); });
  const auto magnitude = magnitudes(entries, at, size);
  const double over_max_step = 1 / entries.facts.max_step;
  entries.keep_largest(Outlook::reach_maximum,
                       [&](int i) { return move[i] / at_least(magnitude[i], DBL_MIN); });
  entries.keep_largest(Outlook::length_maximum, [&](int i) { return move[i] / size[i]; });
  entries.keep_largest(Outlook::cap_maximum, [&](int i) { return move[i] * over_max_step; });
}

}  // namespace talweg::detail
