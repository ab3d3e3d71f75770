#pragma once

// The constants that verdicts rest on. None has a unit: a step is relative to the entries' sizes.

namespace talweg::detail::threshold {

inline bool is_float(double precision) { return precision > 1e-10; }

/// Near a minimum the objective changes with the square of a step, so values resolve about half of
/// the digits. A float gets more than half, since its gradients can still tell.
inline double default_tolerance(double precision) { return is_float(precision) ? 1e-5 : 1e-8; }

/// A step of so many machine epsilons is lost in the rounding of the entries.
inline constexpr double idle_step = 8;

/// The error that a sum of many terms is assumed to have, as a share of its value.
inline double rounding_share(double precision) {
  return is_float(precision) ? 4 * precision : 1e-13;
}

/// A quantity stands clear of another if it is this many times as large.
inline constexpr double clearly = 10;

/// Two noisy values differ by up to so many standard deviations, as the first is the best of many.
inline constexpr double deviations = 5;

/// A parameter that shrinks towards 0 keeps this share of its first size, and an entry near 0 this
/// share of its parameter's size.
inline constexpr double least_size = 1e-3;

/// Sizes within this factor may well share a unit, as those of a network's layers do.
inline constexpr double same_unit = 30;

/// A probe goes at least this many step tolerances, so that it passes a minimum that is within one.
inline constexpr double probe_length = 100;

/// A line stays smooth enough to be judged up to about this share of the entries' sizes.
inline constexpr double longest_probe = 0.1;

/// A line that has shown no minimum after so many probes is flat.
inline constexpr int most_probes = 16;

/// Each round of probes leaves out the entries that the last round has shown to be settled.
inline constexpr int most_rounds = 3;

/// A method whose claims are refuted so often without progress between them cannot do better.
inline constexpr int most_refutations = 4;

/// The constraints balance an entry's derivative if they leave at most this share of it.
inline constexpr double balanced_share = 1e-3;

/// Progress is a gradient or a violation that falls to this share of its lowest value so far, or a
/// clear gain that has taken the point at least `least_travel` away.
inline constexpr double record_share = 0.9;
inline constexpr double least_travel = 1e-4;

/// A learned model must have taken so many short steps, on which the gradient has kept falling.
inline constexpr int settling_steps = 3;

/// A run has stalled after so many iterations without progress, or a tenth of all if that is more.
inline constexpr int patience = 20;

/// A parameter that grows to `diverged` times its size has run off. So has one that grows `far`
/// times, and gains as many times what its first gradient has promised, before the search fails.
inline constexpr double diverged = 1e30;
inline constexpr double far = 1e6;

/// So many iterations in a row at `max_step`, without any curvature, show an unbounded objective.
inline constexpr int most_straight_iterations = 500;

}  // namespace talweg::detail::threshold
