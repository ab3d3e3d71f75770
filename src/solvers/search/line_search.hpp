#pragma once

#include <cstdint>
#include <limits>

#include "algebra/state_record.hpp"

namespace talweg::detail {

/// A line search along a projected path, for a step that meets the strong Wolfe conditions (Nocedal
/// and Wright, "Numerical Optimization", section 3.5). It takes one evaluation at a time and holds
/// only plain numbers, so that a checkpoint can fall between any two evaluations. All values are
/// relative to the objective at the origin of the search.
///
/// Where values and slopes disagree, it accepts the lowest point that it has seen.
struct LineSearch {
  static constexpr double unlimited = std::numeric_limits<double>::infinity();

  struct Point {
    double step = 0, value = 0, slope = 0;  ///< the value is NaN where the simulation failed
    double mismatch = 0;  ///< the part of the value that the slopes do not explain
  };

  /// What the caller's evaluation at `step` has shown.
  struct Trial {
    double value, slope;
    /// The first-order change over the projected step, from the gradient at the origin.
    double predicted;
    double estimated;  ///< the change by the trapezoidal rule, from both gradients
  };

  struct Rules {
    double sufficient_decrease, curvature_condition;
    std::int64_t most_trials;
    /// Values that differ by less than this count as equal, and the slopes decide.
    double noise;
    double headroom;  ///< the most that the value may rise when the slopes decide
  };

  enum class Decision {
    accept,          ///< accept this trial
    accept_kept,     ///< accept an earlier trial, which is lower
    try_again,       ///< evaluate again, at `step`
    keep_and_retry,  ///< evaluate again at `step`, and keep this trial as the lowest so far
    give_up,         ///< nothing lower has shown
  };

  /// Starts a search. The first trial is at step 1, or at `longest_step` if that is shorter.
  void begin(double slope, double longest_step);

  /// Takes the evaluation at `step`, and decides what to do next.
  Decision judge(const Trial& trial, const Rules& rules);

  /// For an accepted trial, the ratio of the curvature at its end to the mean curvature along the
  /// step (Biggs 1971). The result is at least 0.5, and is 1 unless the ratio is known to be below
  /// 1. Correcting by this ratio speeds up the descent along quartics and exponentials.
  double curvature_share(const Trial& trial, double noise) const;

  bool has_kept() const { return kept.step > 0; }

  /// Whether the step is within 1% of the longest that `max_step` allows.
  bool is_capped() const;

  /// Whether the evaluation at the far end of the bracket has failed.
  bool is_blocked() const;

  /// To be called when the trial at `step` would round to the same point as `low` (if `is_low`) or
  /// `high`. Chooses another step, and returns false if no other is left.
  bool avoid(bool is_low);

  void declare(StateRecord& record);

  double origin_slope = 0;
  double longest = unlimited;  ///< the step at which some entry has moved by `max_step`
  double least_step = 0;       ///< the shortest step that is sure to change some entry
  double length = 0;           ///< of step 1, over the parameters' typical sizes
  Point low;                   ///< the best point so far that has sufficient decrease
  /// If `is_bracketed`, an acceptable step lies between `low` and `high`.
  Point high;
  Point kept;                 ///< the lowest trial, whose gradient the caller of `judge` keeps
  double kept_predicted = 0;  ///< Trial::predicted of the kept trial
  double step = 0;
  std::int64_t trials = 0;
  std::int64_t refinements = 0;  ///< trials inside the bracket since a lower point was found
  bool is_bracketed = false;

 private:
  Decision conclude() const { return has_kept() ? Decision::accept_kept : Decision::give_up; }
  bool is_bent(const Trial& trial) const;
  void narrow(const Point& here, bool has_fallen);
  double stride() const;
  double extrapolate(const Point& before) const;
};

}  // namespace talweg::detail
