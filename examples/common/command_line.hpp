#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace example {

struct Flag {
  std::string name;      ///< without the dashes
  std::string argument;  ///< what to call the value in the help
  std::string value;     ///< the default, until it is parsed
  std::string help;
};

/// Keeps CLI11, which is slow to compile, in one file. Flags have the form `--name value` or
/// `--name=value`.
class CommandLine {
 public:
  CommandLine(std::string summary, std::vector<Flag> flags)
      : summary_(std::move(summary)), flags_(std::move(flags)) {}

  /// Returns false if help was asked for. Throws for an unknown flag or a missing value.
  bool parse(int argc, char** argv);

  const std::string& help() const { return help_; }
  const std::string& program() const { return program_; }

  const std::string& text(const std::string& name) const;
  std::int64_t integer(const std::string& name, std::int64_t least, std::int64_t most) const;

  /// Reads a list that is separated by commas.
  std::vector<std::int64_t> integers(const std::string& name, std::int64_t least,
                                     std::int64_t most) const;

 private:
  std::string program_, summary_, help_;
  std::vector<Flag> flags_;
};

}  // namespace example
