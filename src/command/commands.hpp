#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "checkpoint/checkpoint.hpp"

namespace talweg::command {

using Json = nlohmann::ordered_json;

enum ExitCode { fine = 0, damaged_or_different = 1, trouble = 2 };

struct Arguments {
  std::vector<std::string> words;
  bool json = false;
  double tolerance = 0;
};

/// Prints one line. Bytes that are not UTF-8, as a path may have, become U+FFFD.
void print_json(const Json& value);

/// Opens a checkpoint and checks its metadata. An error names the file.
detail::CheckpointReader open_checkpoint(const std::string& path);

ExitCode info(const Arguments& arguments);
ExitCode verify(const Arguments& arguments);
ExitCode diff(const Arguments& arguments);
ExitCode methods(const Arguments& arguments);

}  // namespace talweg::command
