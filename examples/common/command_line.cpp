#include "common/command_line.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <iomanip>
#include <sstream>
#include <stdexcept>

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

CommandLine::CommandLine(std::string summary, std::vector<Flag> flags)
    : summary_(std::move(summary)), flags_(std::move(flags)), defaults_(flags_) {}

bool CommandLine::parse(int argc, char** argv) {
  program_ = std::filesystem::path(argv[0]).filename().string();
  const std::vector<std::string> words(argv + 1, argv + argc);
  for (auto word = words.begin(); word != words.end(); ++word) {
    if (*word == "--help" || *word == "-h") return false;
    if (word->rfind("--kokkos-", 0) == 0) continue;
    if (word->rfind("--", 0) != 0) {
      throw std::invalid_argument("\"" + *word + "\" follows no flag; see --help");
    }
    const std::size_t equals = std::min(word->find('='), word->size());
    Flag& flag = flags_[index_of(word->substr(2, equals - 2))];
    if (equals < word->size()) {
      flag.value = word->substr(equals + 1);
    } else if (++word != words.end()) {
      flag.value = *word;
    } else {
      throw std::invalid_argument("--" + flag.name + " needs " + flag.argument + " after it");
    }
  }
  return true;
}

std::string CommandLine::help() const {
  std::ostringstream out;
  out << "usage: [mpirun -n RANKS] " << program_ << " [flags]\n\n" << summary_ << "\n\n";
  const auto label = [](const Flag& flag) { return "--" + flag.name + " " + flag.argument; };
  int width = 0;
  for (const Flag& flag : defaults_) width = std::max(width, static_cast<int>(label(flag).size()));
  for (const Flag& flag : defaults_) {
    out << "  " << std::left << std::setw(width) << label(flag) << "  " << flag.help
        << (flag.value.empty() ? "" : " (default " + flag.value + ")") << "\n";
  }
  return out.str();
}

std::size_t CommandLine::index_of(const std::string& name) const {
  for (std::size_t i = 0; i < flags_.size(); ++i) {
    if (flags_[i].name == name) return i;
  }
  throw std::invalid_argument("there is no flag --" + name + "; see --help");
}

const std::string& CommandLine::text(const std::string& name) const {
  return flags_[index_of(name)].value;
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
