#pragma once

#include <string>
#include <vector>

#include "checkpoint/checkpoint.hpp"

namespace talweg::command {

enum ExitCode { fine = 0, damaged_or_different = 1, trouble = 2 };

struct Arguments {
  std::vector<std::string> words;
  bool json = false;
  double tolerance = 0;
};

/// With its metadata checked. An error names the file.
detail::CheckpointReader open_checkpoint(const std::string& path);

ExitCode info(const Arguments& arguments);
ExitCode verify(const Arguments& arguments);
ExitCode diff(const Arguments& arguments);
ExitCode methods(const Arguments& arguments);

}  // namespace talweg::command
