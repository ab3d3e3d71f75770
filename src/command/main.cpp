#include <algorithm>
#include <iostream>

#include <CLI/CLI.hpp>

#include <talweg/version.hpp>

#include "command/commands.hpp"
#include "core/option_table.hpp"

namespace talweg::command {
namespace {

using namespace detail;

struct Command {
  const char* name;
  ExitCode (*run)(const Arguments&);
  const char* summary;
  const char* word;
  int least_words, most_words;  ///< -1 is any number
};

constexpr Command commands[] = {
    {"info", info, "Shows a checkpoint's step, objective, ending, options and parameters", "FILE",
     1, 1},
    {"verify", verify, "Checks every checksum", "FILE", 1, -1},
    {"diff", diff, "Compares two checkpoints' options, counters and arrays", "FILE", 2, 2},
    {"methods", methods, "Lists the options of every method, or of those named", "NAME", 0, -1}};

ExitCode run(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Looks at Talweg's checkpoints and methods.", "talweg");
  app.footer(
      "The exit code is 0 if all is well, 1 if a file is damaged (for diff: if the files "
      "differ),\nand 2 for any other trouble.");
  app.fallthrough()->require_subcommand(0, 1)->allow_extras();
  app.set_version_flag("--version", concat("talweg ", version(), "\n", build_options()));
  app.add_flag("--json", arguments.json, "Prints one JSON value instead");
  app.add_option_function<std::string>(
         "--tolerance",
         [&](const std::string& text) {
           arguments.tolerance = Option::real("--tolerance", 0, non_negative, "").parse(text);
         },
         "For diff: lets elements differ by this much")
      ->type_name("NUMBER")
      ->take_last();
  for (const Command& command : commands) {
    app.add_subcommand(command.name, command.summary)
        ->allow_extras(false)
        ->add_option(command.word, arguments.words)
        ->type_name("");
  }
  const auto misuse = [](const auto&... parts) {
    fail(ErrorCode::invalid_argument, parts..., "; see talweg --help");
  };
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    app.exit(done);
    return fine;
  } catch (const CLI::ParseError& error) {
    misuse(error.what());
  }
  for (const std::string& word : app.remaining(true)) {
    if (word != "--") misuse("there is no ", word[0] == '-' ? "flag " : "command ", quote(word));
  }
  for (const Command& command : commands) {
    if (!app.got_subcommand(command.name)) continue;
    const auto count = static_cast<int>(arguments.words.size());
    if (count < command.least_words || (command.most_words >= 0 && count > command.most_words))
      misuse(command.name, " takes ", command.least_words,
             command.most_words < 0     ? " or more files"
             : command.least_words == 1 ? " file"
                                        : " files");
    return command.run(arguments);
  }
  misuse("name a command: info, verify, diff or methods");
  return trouble;
}

}  // namespace

void print_json(const Json& value) {
  std::cout << value.dump(-1, ' ', false, Json::error_handler_t::replace) << "\n";
}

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
    const command::ExitCode code = command::run(argc, argv);
    return std::cout.flush() ? code : command::trouble;
  } catch (...) {
    const Error error = detail::current_error();
    if (has("--json")) command::print_json({{"error", detail::reason(error)}});
    std::cerr << error.what() << "\n";
    const bool is_damaged = error.code() == ErrorCode::checkpoint_damaged && !has("diff");
    return is_damaged ? command::damaged_or_different : command::trouble;
  }
}
