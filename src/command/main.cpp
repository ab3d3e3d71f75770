#include <algorithm>
#include <iostream>

#include <CLI/CLI.hpp>

#include <talweg/talweg.h>
#include <talweg/version.hpp>

#include "comm/launch.hpp"
#include "command/commands.hpp"
#include "command/world.hpp"
#include "core/option_table.hpp"

namespace talweg::command {
namespace {

/// Of several ranks that fail alike, only the first says so.
bool is_first_rank = true;

template <ExitCode (*Run)(const World&, const Arguments&)>
ExitCode on_launched_ranks(const Arguments& arguments) {
  const World world(arguments.has("--alone") ? Communicator() : join_launched_ranks());
  is_first_rank = world.is_root();
  return or_abort(world.comm(), [&] { return Run(world, arguments); });
}

struct Flag {
  const char *name, *value, *help;  ///< without a value, it is a switch
  bool takes_several = false;       ///< whether several values may follow it at once
};

struct Command {
  const char* name;
  ExitCode (*run)(const Arguments&);
  const char* summary;
  const char* word;
  int least_words, most_words;  ///< -1 is any number
  std::vector<Flag> flags{};
};

std::vector<Command> list_commands() {
  const Flag alone{"--alone", nullptr, "Uses no MPI, even if an MPI program has called it"};
  const Flag only{"--parameter", "[NEW=]NAME", "Takes only the arrays named, and may rename them"};
  const Flag force{"--force", nullptr, "May replace a file that exists"};
  return {
      {"init",
       on_launched_ranks<init>,
       "Makes the folder of a run with a separate solver",
       "RUN",
       1,
       1,
       {{"--options", "TEXT",
         "The optimizer's options, such as \"method=NAME max_evaluations=50\""},
        {"--parameter", "NAME=FILE", "A parameter, and the file of its start", true},
        {"--bounds", "NAME=LOWER:UPPER", "Its bounds, either of which may be empty", true},
        {"--lower", "NAME=FILE", "A lower bound for each entry", true},
        {"--upper", "NAME=FILE", "An upper bound for each entry", true},
        {"--scale", "NAME=NUMBER|FILE", "The size of a typical change", true},
        {"--weights", "NAME=FILE", "The diagonal of the inner product", true},
        {"--transform", "NAME=log|FILE", "Works on logarithms, of all entries or of some", true},
        {"--prior-mean", "NAME=NUMBER|FILE", "A prior's mean, if it is not the start", true},
        {"--prior-deviation", "NAME=NUMBER|FILE", "A prior's deviation, for a fit", true},
        {"--template", "FILE", "An input file, in which each {{NAME}} gets its value", true},
        {"--batch", "N", "Takes differences, with up to N points at a time in RUN/points"},
        {"--parameter-options", "NAME=TEXT", "Its own options, such as \"vp=max_step=200\""},
        {"--constraint", "NAME=LOWER:UPPER", "A constraint, and its limits", true},
        {"--coefficients", "CONSTRAINT:NAME=NUMBER|FILE", "Makes a constraint linear", true},
        {"--layer", "LAYER=WEIGHT[,BIAS][:TEXT]", "A layer, with its options"},
        alone}},
      {"step",
       on_launched_ranks<step>,
       "Takes the solver's results, and writes the next parameters",
       "RUN",
       1,
       1,
       {{"--evaluation", "N", "The number of this answer, from 1"},
        {"--point", "K", "With --batch, in place of that: the point that this answers"},
        {"--objective", "NUMBER|FILE", "Several are added up; nan says that the solver failed",
         true},
        {"--gradient", "NAME=FILE", "Several for one name are added up", true},
        {"--constraint", "CONSTRAINT=NUMBER|FILE", "A constraint's value", true},
        {"--constraint-gradient", "CONSTRAINT:NAME=FILE", "Its derivatives by a parameter", true},
        {"--residuals", "FILE", "Several are joined", true},
        {"--data", "FILE", "One to subtract from each file of residuals", true},
        {"--deviations", "NUMBER|FILE", "What then divides them", true},
        {"--jacobian", "NAME=FILE", "One for each file of residuals", true},
        {"--row-weights", "FILE", "One for each file of residuals", true},
        {"--product", "NAME=FILE", "The product with the files in RUN/direction", true},
        {"--inputs", "LAYER=FILE", "A layer's inputs", true},
        {"--cotangents", "LAYER=FILE", "The cotangents of its outputs", true},
        {"--shots", "N", "Refuses the step unless each sum has that many terms"},
        {"--options", "TEXT", "Changes options from this step on"},
        alone}},
      {"status",
       status,
       "Shows where a run stands, and what it needs next",
       "RUN",
       1,
       1,
       {{"--get", "KEY", "Prints one value of the last line, such as evaluation or points"}}},
      {"export",
       export_weights,
       "Writes the parameters of a checkpoint to .safetensors, .npz or .h5",
       "FILE",
       2,
       2,
       {only,
        {"--extras", nullptr, "Also writes every extra, such as a simulation's fields"},
        {"--extra", "[NEW=]NAME", "Also writes the extras named, and may rename them"},
        force}},
      {"import",
       import_weights,
       "Makes a checkpoint from a .safetensors, .npz or HDF5 file",
       "FILE",
       2,
       2,
       {only,
        {"--options", "TEXT", "The checkpoint's method and options"},
        {"--type", "float32|float64", "Converts all parameters"},
        force}},
      {"info", info, "Shows a checkpoint's step, objective, ending, options and parameters", "FILE",
       1, 1},
      {"verify", verify, "Checks every checksum", "FILE", 1, -1},
      {"diff", diff, "Compares two checkpoints' options, counters and arrays", "FILE", 2, 2},
      {"methods", methods, "Lists the options of every method, or of those named", "NAME", 0, -1}};
}

void add_command(CLI::App& app, const Command& command, Arguments& arguments) {
  CLI::App* own = app.add_subcommand(command.name, command.summary)->allow_extras(false);
  own->add_option(command.word, arguments.words)->type_name("");
  for (const Flag& flag : command.flags) {
    std::vector<std::string>& values = arguments.flags[flag.name];
    if (flag.value == nullptr) {
      own->add_flag_callback(
          flag.name, [&values] { values.emplace_back(); }, flag.help);
    } else {
      own->add_option(flag.name, values, flag.help)
          ->type_name(flag.value)
          ->allow_extra_args(flag.takes_several);
    }
  }
}

ExitCode run(int argc, char** argv) {
  Arguments arguments;
  const std::vector<Command> commands = list_commands();
  CLI::App app("Optimizes with a solver that is a separate program, and works with checkpoints.",
               "talweg");
  app.footer(
      "The exit code is 0 if all is well, 1 if a file is damaged (for diff: if the files "
      "differ),\nand 2 for any other trouble. For step, 0 asks for another evaluation, 3 means "
      "converged,\n"
      "and 4 means stopped.");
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
  for (const Command& command : commands) add_command(app, command, arguments);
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
             command.most_words < 0                    ? " or more files"
             : command.least_words > 1                 ? " files"
             : command.word == std::string_view("RUN") ? " folder, before its flags"
                                                       : " file");
    return command.run(arguments);
  }
  misuse("name a command");
  return trouble;
}

}  // namespace

std::optional<std::int64_t> Arguments::count(const char* flag) const {
  if (!has(flag)) return std::nullopt;
  return static_cast<std::int64_t>(Option::integer(flag, 1, {1}, "").parse(all(flag).back()));
}

void print_json(const Json& value) {
  std::cout << value.dump(-1, ' ', false, Json::error_handler_t::replace) << "\n";
}

CheckpointReader open_checkpoint(const std::string& path) {
  static const std::unique_ptr<Comm> alone = make_single_comm();
  return with_context([&] { return CheckpointReader(nullptr, *alone, {checkpoint_at(path)}); },
                      [&] { return path; });
}

}  // namespace talweg::command

int main(int argc, char** argv) {
  using namespace talweg;
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto has = [&](const char* word) {
    return std::find(words.begin(), words.end(), word) != words.end();
  };
  command::ExitCode code = command::trouble;
  try {
    code = command::run(argc, argv);
  } catch (...) {
    const Error error = detail::current_error();
    const bool is_lone = error.code() == ErrorCode::communication;
    if (command::is_first_rank || is_lone) {
      if (has("--json")) command::print_json({{"error", detail::reason(error)}});
      std::cerr << error.what() << "\n";
    }
    if (is_lone) detail::abort_launched_ranks(code);
    const bool inspects = (has("info") || has("verify")) && !has("diff");
    if (error.code() == ErrorCode::checkpoint_damaged && inspects)
      code = command::damaged_or_different;
  }
  if (!std::cout.flush()) code = command::trouble;
  talweg_finalize();
  detail::leave_launched_ranks();
  return code;
}
