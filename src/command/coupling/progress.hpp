#pragma once

// Where a coupled run stands after a step.

#include <talweg/report.hpp>

#include "command/commands.hpp"

namespace talweg::command {

/// Nanoseconds, by the clock of the file system.
using FileTime = std::int64_t;

/// A time that becomes the present one when it is next published.
inline constexpr FileTime not_yet = INT64_MAX;

/// A file that a step has read.
struct TakenFile {
  std::uint64_t checksum = 0, stamp = 0;
  bool may_serve_again = true;  ///< as long as the run asks about the same point
};

struct Progress {
  std::int64_t completed = 0;  ///< the number of the last evaluation that has been taken
  Status status = Status::running;
  Request request = Request::evaluation;
  bool wants_statistics = false;
  nlohmann::json report;             ///< what `talweg status` shows of the last step
  std::vector<std::string> outputs;  ///< the files that the step has written, within the run
  std::vector<std::int64_t> points;  ///< with --batch, those that still need an answer
  std::int64_t last_point = 0;       ///< the highest number that has had a folder

  // The rest tells fresh and whole answers from others.
  std::uint64_t point = 0;  ///< a checksum of the parameters
  FileTime point_time = 0;  ///< since when they have had these values; 0 if this step moved them
  std::map<std::string, std::int64_t> counts;  ///< of each input's terms, when it was last read
  std::map<std::string, std::vector<TakenFile>> taken;  ///< each input's files at that time
  FileTime copy_time = 0;  ///< when the run was last found to be a copy, if ever
};

/// When a step's files were put in place.
struct Publication {
  FileTime time = 0, point_time = 0;
  std::vector<std::uint64_t> stamps;  ///< of Progress::outputs
  FileTime copy_time = 0;
  std::uint64_t own_stamp = 0;  ///< of progress.json, which only a copy of the folder changes
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TakenFile, checksum, stamp, may_serve_again)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, completed, status, request, wants_statistics, report,
                                   outputs, point, point_time, counts, taken, copy_time, points,
                                   last_point)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Publication, time, point_time, stamps, copy_time, own_stamp)

nlohmann::json describe_report(const StepReport& report);

/// Prints what `talweg status` does, after any `news`.
void show(const Progress& progress, const Arguments& arguments, const std::string& news = "");

}  // namespace talweg::command
