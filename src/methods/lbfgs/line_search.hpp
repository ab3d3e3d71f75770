#pragma once

namespace talweg::detail {

/// Looks along a projected path for a step that meets the strong Wolfe conditions (Nocedal and
/// Wright, "Numerical Optimization", section 3.5). It takes one evaluation at a time, and is plain
/// numbers, so that a checkpoint can fall between any two.
struct LineSearch {
  struct Point {
    double step = 0, value = 0, slope = 0;  ///< the value is NaN where the caller's solver failed
  };

  /// What the caller's evaluation at `step` has shown.
  struct Trial {
    double value, slope;
    double predicted;  ///< the first-order change over the projected step
  };

  enum class Verdict { accept, try_again, give_up };

  void begin(double value, double slope, double first_step);

  /// With `try_again`, `step` is the next one to try.
  Verdict judge(const Trial& trial);

  Point origin;
  Point low;   ///< the best so far that has sufficient decrease
  Point high;  ///< if `is_bracketed`, an acceptable step lies between the two
  double step = 0;
  double trials = 0;
  double is_bracketed = 0;
  double is_settling = 0;  ///< `step` is that of `low` again, to be taken as it is
};

}  // namespace talweg::detail
