#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include <talweg/report.hpp>

namespace talweg::detail {

/// What `log=stdout` prints of an iteration.
std::string readable_line(const StepReport& report, std::int64_t iteration, double objective);

/// The option `log`: a line for each iteration, on the standard output or in a CSV file. Only one
/// rank writes it. A file may hold several runs, and a row is removed only by its own run.
class RunLog {
 public:
  /// Throws unless `target` is "stdout", or a writable file that is new or holds such a log.
  /// A file may have further `columns` for the accepted point, whose names are CSV already.
  explicit RunLog(std::string target, const std::vector<std::string>& columns = {});

  bool has_point() const { return columns_ > 0; }

  /// The run has gone back to a step, where it had this objective. If the file's last run has
  /// passed through that point, the next row replaces its later ones. At step 0 nothing can show
  /// that, so they stay, and rows that repeat them exactly are not written a second time.
  void resume_at(std::int64_t step, double objective);

  /// `iteration` and `objective` are the report's, or for a method that ends, those of its accepted
  /// point.
  void write(const StepReport& report, std::int64_t iteration, double objective,
             const std::vector<double>& point);

 private:
  struct Point {
    std::int64_t step;
    double objective;
  };

  bool is_file() const { return !path_.empty(); }
  void take_up_file();
  void append(const std::string& text) const;

  std::string path_, header_;
  std::int64_t columns_;
  std::string unwritten_;  ///< rows that a failed write has left for the next, or that are repeats
  std::optional<Point> resumed_;
  std::deque<std::string> expected_;  ///< the rows of the last run that this one has yet to repeat
  bool is_whole_ = false;             ///< the file is known to end with a whole row
};

}  // namespace talweg::detail
