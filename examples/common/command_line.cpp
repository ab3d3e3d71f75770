#include "common/command_line.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <sstream>
#include <stdexcept>

#include <CLI/CLI.hpp>

namespace example {
namespace {

std::int64_t to_integer(const std::string& name, std::string text, std::int64_t least,
                        std::int64_t most) {
  text.erase(0, text.find_first_not_of(' '));
  text.erase(text.find_last_not_of(' ') + 1);
  std::int64_t value = 0;
  const char* last = text.data() + text.size();
  const auto [end, problem] = std::from_chars(text.data(), last, value);
  if (problem != std::errc() || end != last || value < least || value > most) {
    throw std::invalid_argument("--" + name + " has \"" + text +
                                "\" where it needs a whole number from " + std::to_string(least) +
                                " to " + std::to_string(most));
  }
  return value;
}

}  // namespace

bool CommandLine::parse(int argc, char** argv) {
  program_ = std::filesystem::path(argv[0]).filename().string();
  CLI::App app(summary_, "[mpirun -n RANKS] " + program_);
  app.allow_extras();  // Kokkos has flags of its own
  app.get_formatter()->column_width(28);
  for (Flag& flag : flags_) {
    const std::string note = flag.value.empty() ? "" : " (default " + flag.value + ")";
    app.add_option("--" + flag.name, flag.value, flag.help + note)
        ->type_name(flag.argument)
        ->take_last();
  }
  help_ = app.help();
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return false;
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }
  for (const std::string& word : app.remaining()) {
    if (word.rfind("--kokkos-", 0) != 0)
      throw std::invalid_argument("there is no flag " + word + "; see --help");
  }
  return true;
}

const std::string& CommandLine::text(const std::string& name) const {
  const auto found = std::find_if(flags_.begin(), flags_.end(),
                                  [&](const Flag& flag) { return flag.name == name; });
  return flags_.at(found - flags_.begin()).value;
}

std::int64_t CommandLine::integer(const std::string& name, std::int64_t least,
                                  std::int64_t most) const {
  return to_integer(name, text(name), least, most);
}

std::vector<std::int64_t> CommandLine::integers(const std::string& name, std::int64_t least,
                                                std::int64_t most) const {
  std::vector<std::int64_t> values;
  std::istringstream list(text(name) + ",");
  for (std::string item; std::getline(list, item, ',');) {
    values.push_back(to_integer(name, item, least, most));
  }
  return values;
}

}  // namespace example
