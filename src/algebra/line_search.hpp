#pragma once

#include <cstdint>
#include <limits>

#include <talweg/report.hpp>

namespace talweg::detail {

/// Looks along a projected path for a step that meets the strong Wolfe conditions (Nocedal and
/// Wright, "Numerical Optimization", section 3.5). It takes one evaluation at a time, and is plain
/// numbers, so that a checkpoint can fall between any two. Values count from the origin's.
///
/// It also compares the values with the slopes. Where they disagree, it takes the lowest point that
/// it has seen, or gives up and says why.
struct LineSearch {
  static constexpr double unlimited = std::numeric_limits<double>::infinity();

  struct Point {
    double step = 0, value = 0, slope = 0;  ///< the value is NaN where the simulation failed
    double mismatch = 0;  ///< the part of the value that the slopes do not explain
  };

  /// What the caller's evaluation at `step` has shown.
  struct Trial {
    double value, slope;
    double
        predicted;  ///< the first-order change over the projected step, from the origin's gradient
    double estimated;  ///< the change by the trapezoidal rule, from both gradients
    double
        reach;  ///< how far an entry has moved, over its size; only measured if the value has risen
  };

  struct Rules {
    double sufficient_decrease, curvature_condition;
    std::int64_t most_trials;
    double noise;         ///< values that differ by less say nothing, and the slopes decide
    double headroom;      ///< the most that they may then rise
    double negligible;    ///< a jump that is smaller is taken for noise
    double precision;     ///< of the parameters
    bool is_last_resort;  ///< giving up ends the run, so it takes more evidence
  };

  enum class Verdict {
    accept,          ///< the trial
    accept_kept,     ///< an earlier trial, which is lower
    try_again,       ///< at `step`
    keep_and_retry,  ///< likewise, but this trial is the lowest so far
    give_up,         ///< for `cause`
  };

  /// The first trial is at step 1, or at `longest_step` if that is shorter.
  void begin(double slope, double longest_step, double its_length, double its_reach);

  Verdict judge(const Trial& trial, const Rules& rules);

  /// For an accepted trial: the curvature at its end, over the mean curvature on the way there, if
  /// that is below 1 (Biggs 1971). It quickens the descent along quartics and exponentials.
  double curvature_share(const Trial& trial, double noise) const;

  bool has_kept() const { return kept.step > 0; }

  /// Whether `max_step` allows no longer step to speak of.
  bool is_capped() const;

  /// Whether a failed evaluation lies just beyond.
  bool is_blocked() const;

  /// The trial at `step` would be the point of `low` or `high` again. Chooses another step, or is
  /// false if none is left.
  bool avoid(bool is_low);

  /// For a search that can go no further.
  Verdict conclude(Cause likely);

  double origin_slope = 0;
  double longest = unlimited;    ///< the step at which some entry has moved by `max_step`
  double length = 0, reach = 0;  ///< of step 1, as Sizes measures them
  Point low;                     ///< the best so far that has sufficient decrease
  Point high;                    ///< if `is_bracketed`, an acceptable step lies between the two
  Point kept;                    ///< the lowest trial, whose gradient the caller of `judge` keeps
  double kept_predicted = 0;     ///< its Trial::predicted
  double step = 0;
  std::int64_t trials = 0;
  std::int64_t refinements = 0;     ///< trials inside the bracket since a lower point was found
  std::int64_t contradictions = 0;  ///< trials in a row that rose where the slopes fell
  bool is_bracketed = false;

  // Once it has given up.
  Cause cause = Cause::none;
  bool has_jumped = false;  ///< the values tend to another one than the origin's

 private:
  Cause diagnose(const Point& here, double moved, const Rules& rules);
  bool is_bent(const Trial& trial) const;
  void narrow(const Point& here, bool has_fallen);
  double stride() const;
  double extrapolate(const Point& before) const;
};

}  // namespace talweg::detail
