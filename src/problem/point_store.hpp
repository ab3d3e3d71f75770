#pragma once

#include <cstdint>
#include <vector>

#include "algebra/state_record.hpp"

namespace talweg::detail {

/// The points that have been handed out to be evaluated side by side, and the answers that have
/// come. Every rank has the same.
class PointStore {
 public:
  struct Point {
    std::int64_t number;
    bool is_listed;              ///< whether the present round asks for it
    std::vector<double> at;      ///< all parameters, end to end
    std::vector<double> answer;  ///< empty until it has come

    bool is_open() const { return is_listed && answer.empty(); }
  };

  /// Both return null if there is no such point, or no longer.
  Point* find(const std::vector<double>& at);
  Point* find(std::int64_t number);

  bool has_handed_out(std::int64_t number) const { return number >= 1 && number <= last_number_; }

  /// The open points, with the most urgent first.
  std::vector<std::int64_t> open_numbers() const;

  /// Begins a round. Of the earlier points it keeps the newest `kept`, since a late answer may
  /// still be of use.
  void begin_round(std::int64_t kept);

  /// Adds a point to the round. Returns whether that has opened it.
  bool list(const std::vector<double>& at);

  /// Numbers are never used again.
  void clear() {
    points_.clear();
    rows = 0;
  }

  void declare(StateRecord& record);

  std::int64_t rows = 0;  ///< how many residuals an answer has, or 0 until the solver has taken one

 private:
  void unpack(const double* numbers, std::int64_t count);

  std::vector<Point> points_;  ///< in the order in which they were last listed
  std::int64_t last_number_ = 0;
  std::vector<double> packed_;  ///< for a checkpoint
};

}  // namespace talweg::detail
