#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "algebra/state_record.hpp"

namespace talweg::detail {

/// Measures the noise of some functions from their values along one line (Moré and Wild 2011,
/// "Estimating computational noise"). Differences of rising order remove the smooth part, and level
/// off at the noise. The points are unevenly spaced, so that output rounded to a few digits and
/// ripples look like noise too. The origin is left out, so a jump right beside it is not noise.
///
/// A clean function takes four points, and a noisy one seven. While the values do not change at
/// all, the spacing grows, and it shrinks if the smooth part hides the noise. It holds only plain
/// numbers, so a checkpoint can fall between any two.
class NoiseTable {
 public:
  static constexpr int most_points = 7;

  /// `origin` has the functions' values at distance 0, and `watched` is one that ought to change.
  /// The points lie about `spacing` apart, and no further out than `longest`. They move closer if
  /// the first changes the watched function by more than `largest_change`.
  void begin(const std::vector<double>& origin, std::int64_t watched, double spacing,
             double longest, double largest_change = HUGE_VAL);

  bool is_open() const { return is_open_; }
  void close() { is_open_ = false; }

  /// Where the next point belongs, or a later one if the spacing stays.
  double distance(std::int64_t ahead = 0) const;
  std::int64_t points_left() const { return most_points - points_; }

  /// Takes the values there. A function's noise need not be known below its entry in `enough`.
  void take(const std::vector<double>& values, const std::vector<double>& enough);

  /// Once the table is closed: the standard deviation of a function's noise. It is an upper bound
  /// if the differences have not levelled off, and 0 if the simulation has failed.
  double deviation(std::int64_t function) const;

  /// Sizes the table for that many functions.
  void reserve(std::int64_t functions) { values_.resize((most_points + 1) * functions); }

  void declare(StateRecord& record, const std::string& prefix);

 private:
  struct Level {
    double size;
    bool has_turned;  ///< whether the differences have both signs
  };

  std::int64_t functions() const { return length(values_) / (most_points + 1); }
  Level level(std::int64_t function, std::int64_t order) const;
  std::int64_t levelled_order(std::int64_t function) const;

  std::vector<double> values_;  ///< a row for the origin, and one for each point
  std::int64_t points_ = 0, watched_ = 0, restarts_ = 0;
  double spacing_ = 0, widest_ = 0, largest_change_ = 0;
  bool is_open_ = false;
};

}  // namespace talweg::detail
