#include <iostream>
#include <map>

#include <talweg/version.hpp>

#include "command/commands.hpp"
#include "command/json.hpp"
#include "core/option_table.hpp"

namespace talweg::command {
namespace {

using namespace detail;

constexpr std::string_view usage = R"(Looks at Talweg's checkpoints and methods.

  talweg info FILE                  its step, options, parameters and sizes
  talweg verify FILE...             checks every checksum
  talweg diff FILE FILE             compares options, counters and arrays
      --tolerance X                 lets elements differ by that much
  talweg methods [NAME...]          the options of every method, or of those named
  talweg --version

--json prints one JSON value instead. The exit code is 0 if all is well, 1 if a file is
damaged (for diff: if the files differ), and 2 for any other trouble.
)";

struct Command {
  ExitCode (*run)(const Arguments&);
  std::size_t least, most;
};

const std::map<std::string_view, Command> commands{{"info", {info, 1, 1}},
                                                   {"verify", {verify, 1, SIZE_MAX}},
                                                   {"diff", {diff, 2, 2}},
                                                   {"methods", {methods, 0, SIZE_MAX}}};

template <class... Parts>
[[noreturn]] void misuse(const Parts&... parts) {
  fail(ErrorCode::invalid_argument, parts..., "; see talweg --help");
}

ExitCode run(const std::vector<std::string>& words) {
  Arguments arguments;
  bool flags_ended = false;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::string flag = word.substr(0, word.find('='));
    if (flags_ended || word.rfind('-', 0) != 0) {
      arguments.words.push_back(word);
    } else if (word == "--help" || word == "-h" || word == "--version") {
      std::cout << (word == "--version" ? concat("talweg ", version(), "\n", build_options(), "\n")
                                        : std::string(usage));
      return fine;
    } else if (flag == "--tolerance") {
      if (flag == word && i + 1 == words.size()) misuse("--tolerance needs a number");
      arguments.tolerance = Option::real("--tolerance", 0, non_negative, "")
                                .parse(flag == word ? words[++i] : word.substr(flag.size() + 1));
    } else if (word == "--json" || word == "--") {
      (word == "--" ? flags_ended : arguments.json) = true;
    } else {
      misuse("there is no flag ", quote(word));
    }
  }
  if (arguments.words.empty()) misuse("name a command: info, verify, diff or methods");
  const auto found = commands.find(arguments.words.front());
  if (found == commands.end()) misuse("there is no command ", quote(arguments.words.front()));
  arguments.words.erase(arguments.words.begin());
  const auto& [name, command] = *found;
  if (arguments.words.size() < command.least || arguments.words.size() > command.most)
    misuse(name, " takes ", command.least,
           command.most > command.least ? " or more files"
           : command.least == 1         ? " file"
                                        : " files");
  return command.run(arguments);
}

}  // namespace

CheckpointReader open_checkpoint(const std::string& path) {
  static const std::unique_ptr<Comm> alone = make_single_comm();
  return with_context([&] { return CheckpointReader(nullptr, *alone, {path}); },
                      [&] { return path; });
}

}  // namespace talweg::command

int main(int argc, char** argv) {
  using namespace talweg;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto has = [&](const char* word) {
    return std::find(words.begin(), words.end(), word) != words.end();
  };
  try {
    const command::ExitCode code = command::run(words);
    return std::cout.flush() ? code : command::trouble;
  } catch (...) {
    const Error error = detail::current_error();
    if (has("--json"))
      std::cout << command::json::object({{"error", command::json::string(detail::reason(error))}})
                << "\n";
    std::cerr << error.what() << "\n";
    const bool is_damaged = error.code() == ErrorCode::checkpoint_damaged && !has("diff");
    return is_damaged ? command::damaged_or_different : command::trouble;
  }
}
