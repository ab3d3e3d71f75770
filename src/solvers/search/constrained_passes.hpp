#pragma once

// The parts that the kernels of all ConstrainedSearches share.

#include "solvers/convergence/thresholds.hpp"
#include "solvers/search/outlook.hpp"
#include "solvers/search/passes.hpp"

namespace talweg::detail {

/// How a method wants its sizes.
struct SizeRules {
  /// Whether a box that is not absurdly wide is itself the size, as it always is for a parameter
  /// that has started as zeros.
  bool prefers_box = false;
  /// A method without curvature cannot make up for a size that is too large because a derivative
  /// has happened to be small. So its sizes at most double at a time, and an entry in a unit of its
  /// own gets no more than its magnitude.
  bool is_cautious = false;
};

/// The entries' sizes at the evaluated point. A size is the caller's scale, or the parameter's
/// largest entry, but no more than the entry's box. One array may mix units, though. So an entry
/// gets less if a smaller move already changes some function by as much as all entries do, though
/// its size does not vanish as they all go to 0. An entry that makes up all of the objective's
/// gradient, or none of it, has no others to be compared with. It keeps its last size, or its
/// starting value, if that is far below its parameter's size.
///
/// The pass's first numbers are each Evaluation::Function::magnitude.
template <class Entries>
KOKKOS_FORCEINLINE_FUNCTION auto sizes_of(const Entries& entries, const Boxed<Entries>& at,
                                          SizeRules rules) {
  const double growth = rules.is_cautious ? 2 : threshold::far;
  const ParameterFacts& facts = entries.facts;
  const bool has_scale = entries.has_scale();
  const double widest =
      (rules.prefers_box || facts.is_guessed) && !has_scale ? facts.widest_box : 0;
  const double typical = at_least(facts.typical, facts.current);
  const auto scale = entries.scale();
  auto size = entries.map([&](int i) { return scale[i] > 0 ? scale[i] : typical; });
  const auto before = entries.read(Vector::sizes);
  const double starts_known = facts.is_guessed ? 0 : 1;
  for (int k = 0; k < entries.functions() && !has_scale && facts.largest_width > widest; ++k) {
    const auto g = entries.read(entries.gradient(k).evaluated);
    const double magnitude = entries.number(k);
    for (int i = 0; i < entries.size; ++i) {
      const double others = magnitude - fabs(g[i] * at.x[i]);
      const double known = before[i] > 0 ? before[i] : starts_known * fabs(at.x[i]);
      const double least = at_most(typical / threshold::far, known > 0 ? known : typical);
      const double felt = at_least(magnitude / fabs(g[i]), least);
      const double own = at_least(known, fabs(at.x[i]));
      const bool has_own_unit = rules.is_cautious && threshold::same_unit * felt < typical &&
                                threshold::least_travel * felt < own;
      const double enough = has_own_unit ? at_most(felt, own) : felt;
      const double alone =
          k == 0 && known > 0 && known < typical / threshold::far ? known : size[i];
      const double most = before[i] > 0 ? growth * before[i] : size[i];
      size[i] =
          at_most(at_most(size[i], most),
                  others > threshold::balanced_share * magnitude && g[i] != 0 ? enough : alone);
    }
  }
  const double own_share = has_scale ? threshold::least_size : 1;
  return entries.map([&](int i) {
    const double box = at.width(i) > 0 ? at.width(i) : DBL_MAX;
    return box <= widest ? box : at_most(at_least(size[i], own_share * fabs(at.x[i])), box);
  });
}

/// What a small change of an entry is relative to, where `size` is the result of sizes_of.
template <class Entries, class Sizes>
KOKKOS_FORCEINLINE_FUNCTION auto magnitudes(const Entries& entries, const Boxed<Entries>& at,
                                            const Sizes& size) {
  return entry_sizes(entries, at, [&](int i) { return size[i]; });
}

/// Makes the evaluated point `at` and its gradients the accepted ones. Sum k gets function k's
/// SearchState::variations, and `also(k, gradient)` sees each gradient on its way.
template <class Entries, class Also>
KOKKOS_FORCEINLINE_FUNCTION void accept_evaluated(const Entries& entries, const Boxed<Entries>& at,
                                                  const typename Entries::Column& size,
                                                  const Also& also) {
  entries.write(Vector::accepted, at.x);
  entries.write(Vector::sizes, size);
  const auto magnitude = magnitudes(entries, at, size);
  for (int k = 0; k < entries.functions(); ++k) {
    const GradientVectors vectors = entries.gradient(k);
    const auto gradient = entries.read(vectors.evaluated);
    also(k, gradient);
    if (vectors.accepted != vectors.evaluated) entries.write(vectors.accepted, gradient);
    entries.add(k, [&](int i) { return fabs(gradient[i]) * magnitude[i]; });
  }
}

/// Measures the Outlook at the accepted point, for the step to `target`.
template <class Entries>
KOKKOS_FORCEINLINE_FUNCTION void look_out(const Entries& entries, const Boxed<Entries>& at,
                                          const typename Entries::Input& size,
                                          const typename Entries::Input& target,
                                          int first_multiplier) {
  const Lagrangian<Entries> lagrangian(entries, first_multiplier);
  const auto& r = lagrangian.gradient;
  const auto& terms = lagrangian.terms;
  const auto room = entries.map([&](int i) { return at.room(i, -r[i]); });
  const auto projected = entries.map([&](int i) { return at_most(fabs(r[i]), room[i]); });
  entries.add(Outlook::gap_sum, [&](int i) { return fabs(r[i]) * at_most(room[i], size[i]); });
  entries.add(Outlook::terms_sum, [&](int i) { return terms[i] * at_most(room[i], size[i]); });
  entries.add(Outlook::squares_sum, [&](int i) { return square(room[i] > 0 ? r[i] : 0); });
  entries.keep_largest(Outlook::gradient_maximum, [&](int i) { return projected[i]; });

  const auto move = entries.map([&](int i) { return fabs(target[i] - at.x[i]); });
  const auto magnitude = magnitudes(entries, at, size);
  const double over_max_step = 1 / entries.facts.max_step;
  entries.keep_largest(Outlook::step_maximum,
                       [&](int i) { return move[i] / at_least(magnitude[i], DBL_MIN); });
  entries.keep_largest(Outlook::length_maximum, [&](int i) { return move[i] / size[i]; });
  entries.keep_largest(Outlook::cap_maximum, [&](int i) { return move[i] * over_max_step; });
}

}  // namespace talweg::detail
