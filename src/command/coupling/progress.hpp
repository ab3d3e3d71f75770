#pragma once

// Where a coupled run stands after a step.

#include <talweg/report.hpp>

#include "command/commands.hpp"

namespace talweg::command {

/// Nanoseconds, by the clock of the file system.
using FileTime = std::int64_t;

struct Progress {
  std::int64_t completed = 0;  ///< the number of the last evaluation that has been taken
  Status status = Status::running;
  Request request = Request::evaluation;
  bool wants_statistics = false;
  nlohmann::json report;             ///< what `talweg status` shows of the last step
  std::vector<std::string> outputs;  ///< the files that the step has written, within the run

  // The rest tells fresh and whole answers from others.
  std::uint64_t point = 0;  ///< a checksum of the parameters
  FileTime point_time = 0;  ///< since when they have had these values; 0 if this step moved them
  std::map<std::string, std::int64_t> counts;  ///< of each input's terms, when it was last read
  std::vector<std::uint64_t> used_up;          ///< the stamps of files that cannot serve again
};

/// When a step's files were put in place.
struct Publication {
  FileTime time = 0, point_time = 0;
  std::vector<std::uint64_t> stamps;  ///< of Progress::outputs
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Progress, completed, status, request, wants_statistics, report,
                                   outputs, point, point_time, counts, used_up)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Publication, time, point_time, stamps)

nlohmann::json describe_report(const StepReport& report);

/// Prints what `talweg status` does, after any `news`.
void show(const Progress& progress, const Arguments& arguments, const std::string& news = "");

}  // namespace talweg::command
