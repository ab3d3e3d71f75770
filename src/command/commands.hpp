#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <talweg/options.hpp>

#include "checkpoint/checkpoint.hpp"

namespace talweg::command {

using Json = nlohmann::ordered_json;

enum ExitCode { fine = 0, damaged_or_different = 1, trouble = 2, converged = 3, stopped = 4 };

struct Arguments {
  std::vector<std::string> words;
  bool json = false;
  double tolerance = 0;
  std::map<std::string, std::vector<std::string>> flags;  ///< the command's own, with their values

  const std::vector<std::string>& all(const std::string& flag) const {
    static const std::vector<std::string> none;
    const auto found = flags.find(flag);
    return found == flags.end() ? none : found->second;
  }

  bool has(const std::string& flag) const { return !all(flag).empty(); }

  /// The value of a flag that takes a whole number from 1 up, if it is given.
  std::optional<std::int64_t> count(const char* flag) const;

  Options options() const {
    Options given;
    for (const std::string& text : all("--options")) given.update(text);
    return given;
  }
};

class World;

/// Prints one line. Bytes that are not UTF-8, as a path may have, become U+FFFD.
void print_json(const Json& value);

/// For the folder of a coupled run, the path of its newest checkpoint. Any other path stays.
std::string checkpoint_at(const std::string& path);

/// Opens a checkpoint and checks its metadata. An error names the file.
detail::CheckpointReader open_checkpoint(const std::string& path);

ExitCode info(const Arguments& arguments);
ExitCode verify(const Arguments& arguments);
ExitCode diff(const Arguments& arguments);
ExitCode methods(const Arguments& arguments);
ExitCode export_weights(const Arguments& arguments);
ExitCode import_weights(const Arguments& arguments);
ExitCode status(const Arguments& arguments);
ExitCode init(const World& world, const Arguments& arguments);
ExitCode step(const World& world, const Arguments& arguments);

}  // namespace talweg::command
