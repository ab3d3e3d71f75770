#pragma once

// The parts that the passes of all searches share.

#include "solvers/search/evaluation.hpp"
#include "solvers/vectors/entries.hpp"

namespace talweg::detail {

/// Takes the sums and maxima of an Evaluation.
struct InspectEvaluation {
  bool has_derivatives;
  int gradient = Vector::evaluated_gradient;  ///< where the objective's is

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, Vector::evaluated);
    const auto before = entries.read(Vector::accepted);
    (*this)(entries, at, before, entries.map([&](int i) { return at.x[i] - before[i]; }));
  }

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries, const Boxed<Entries>& at,
                                              const typename Entries::Input& before,
                                              const typename Entries::Column& s) const {
    using E = Evaluation;
    const auto outside = [&](double x, int i) { return clamp(x, at.lower[i], at.upper[i]) - x; };
    entries.keep_largest(E::outside_most, [&](int i) { return outside(at.x[i], i); });
    entries.keep_largest(E::accepted_outside_most, [&](int i) { return outside(before[i], i); });
    entries.keep_largest(E::largest_most, [&](int i) { return at.x[i]; });
    entries.keep_largest(E::width_most, [&](int i) { return at.width(i); });
    const auto size = entry_sizes(entries, at, [](int) { return 0.0; });
    entries.keep_largest(E::step_most, [&](int i) { return s[i] / size[i]; });

    const double widest = entries.facts.widest_box;
    for (int k = 0; k < entries.functions(); ++k) {
      const int first = k * E::sums;
      const GradientVectors vectors = entries.gradient(k);
      const bool is_linear = vectors.accepted == vectors.evaluated;
      const auto old = entries.read(vectors.accepted);
      entries.add(first + E::before_sum, [&](int i) { return old[i] * s[i]; });
      if (!has_derivatives && !is_linear) continue;
      const auto fresh = entries.read(k == 0 ? gradient : vectors.evaluated);
      if (is_linear) {
        entries.add(first + E::linear_value, [&](int i) { return fresh[i] * at.x[i]; });
      } else {
        entries.add(first + E::after_sum, [&](int i) { return fresh[i] * s[i]; });
      }
      entries.add(first + E::magnitude_sum, [&](int i) { return fabs(fresh[i] * at.x[i]); });
      if (!entries.facts.is_guessed) continue;
      entries.add(first + E::guessed_sum,
                  [&](int i) { return fabs(fresh[i]) * (at.width(i) > widest ? 1 : 0); });
    }
  }
};

/// The Lagrangian's gradient at the accepted point, or with `is_evaluated` at the evaluated one.
/// The multipliers are the pass's numbers from `first_multiplier` on.
template <class Entries>
struct Lagrangian {
  typename Entries::Column gradient;
  typename Entries::Column terms;  ///< |the objective's part| + |the constraints' part|
  typename Entries::Column pull;   ///< the sum of each constraint's |part|

  KOKKOS_FORCEINLINE_FUNCTION Lagrangian(const Entries& entries, int first_multiplier,
                                         bool is_evaluated = false)
      : gradient(entries.all(0)), terms(entries.all(0)), pull(entries.all(0)) {
    const auto vector_of = [&](int k) {
      return is_evaluated ? entries.gradient(k).evaluated : entries.gradient(k).accepted;
    };
    for (int k = 1; k < entries.functions(); ++k) {
      const double multiplier = entries.number(first_multiplier + k);
      if (multiplier == 0) continue;
      const auto own = entries.read(vector_of(k));
      for (int i = 0; i < entries.size; ++i) {
        gradient[i] += multiplier * own[i];
        pull[i] += fabs(multiplier * own[i]);
      }
    }
    const double weight = entries.number(first_multiplier);
    const auto objective = entries.read(vector_of(0));
    for (int i = 0; i < entries.size; ++i) {
      const double of_objective = weight * objective[i];
      terms[i] = fabs(of_objective) + fabs(gradient[i]);
      gradient[i] += of_objective;
    }
  }
};

}  // namespace talweg::detail
