#pragma once

#include <optional>
#include <string>

#include <talweg/report.hpp>

namespace talweg::detail {

/// What `log=stdout` prints of an iteration.
std::string readable_line(const StepReport& report, std::int64_t iteration, double objective);

/// The option `log`: a line for each iteration, on the standard output or in a CSV file. Only one
/// rank writes it.
class RunLog {
 public:
  /// Throws unless `target` is "stdout", or a writable file that is new or holds such a log.
  explicit RunLog(std::string target);

  /// The run has gone back to this step. The next line replaces what a file has of later ones.
  void resume_at(std::int64_t step);

  /// `iteration` and `objective` are the report's, or for a method that ends, those of its accepted
  /// point.
  void write(const StepReport& report, std::int64_t iteration, double objective);

 private:
  bool is_file() const { return !path_.empty(); }
  void drop_later_rows() const;
  void append(const std::string& text) const;

  std::string path_;
  std::string unwritten_;  ///< rows that a failed write has left for the next
  std::optional<std::int64_t> resumed_step_;
  bool is_whole_ = false;  ///< the file is known to end with this run's last row, whole
};

}  // namespace talweg::detail
