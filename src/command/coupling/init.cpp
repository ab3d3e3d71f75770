// talweg init.

#include "command/coupling/deck.hpp"
#include "command/coupling/founder.hpp"
#include "command/coupling/named_flags.hpp"
#include "command/coupling/standing.hpp"
#include "command/formats/numbers.hpp"
#include "core/assignments.hpp"

namespace talweg::command {
namespace {

Limits parse_limits(const std::string& flag, const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos)
    refuse(flag, " takes LOWER:UPPER, either of which may be empty, and not ", quote(text));
  const auto limit = [&](const std::string& word, const std::string& fallback) {
    return word.empty() ? fallback : to_text(about(flag, [&] { return parse_number(word); }));
  };
  return {limit(text.substr(0, colon), Limits().lower),
          limit(text.substr(colon + 1), Limits().upper)};
}

LayerSetup parse_layer(const std::string& text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  const std::size_t comma = std::min(text.find(','), colon);
  return {text.substr(0, comma), comma < colon ? text.substr(comma + 1, colon - comma - 1) : "",
          text.substr(std::min(colon + 1, text.size()))};
}

/// What the flags say without any file.
Setup parse_setup(const Arguments& arguments) {
  Setup setup;
  setup.options = Assignments(arguments.options()).text();
  for (const auto& [name, text] : declared_by(arguments, "--parameter")) setup.parameters[name];
  if (setup.parameters.empty()) refuse("init needs a parameter, as in --parameter vp=start.npy");
  const std::vector<std::string> names = names_in(setup.parameters);
  for (const auto& [name, text] : value_by_name(arguments, "--bounds", names))
    setup.parameters[name].bounds = parse_limits("--bounds", text);
  for (const auto& [name, texts] : values_by_name(arguments, "--parameter-options", names)) {
    for (const std::string& text : texts) setup.parameters[name].options += text + "\n";
  }
  for (const auto& [name, text] : declared_by(arguments, "--constraint"))
    setup.constraints[name].limits = parse_limits("--constraint", text);
  for (const auto& [name, text] : declared_by(arguments, "--layer"))
    setup.layers[name] = parse_layer(text);
  setup.batch = arguments.count("--batch").value_or(0);
  if (setup.batch > 0 && !method_of(setup).ends)
    refuse("--batch needs a solver, as in --options method=NAME; ", method_of(setup).name,
           " takes no differences");
  for (const std::string& path : arguments.all("--template")) {
    if (!setup.templates.emplace(deck_name(path), 0).second)
      refuse("two templates would both be written to ", deck_name(path));
  }
  return setup;
}

/// Throws if the run would replace a file, now or in a later step.
void refuse_to_overwrite(const RunFolder& folder, const Setup& setup,
                         std::vector<std::string> names) {
  if (setup.batch > 0) names.emplace_back(points_folder);
  names.insert(names.end(), {direction_folder, errors_folder, log_name});
  for (const std::string& name : names) {
    const fs::path place = folder.path() / name;
    if (fs::exists(fs::symlink_status(place)))
      refuse("the run would overwrite ", place.string(), "; move it, or choose another folder");
  }
}

/// Returns whether the run is new.
bool found_run(const World& world, const Arguments& arguments, const RunFolder& folder,
               std::string& news) {
  Setup setup = parse_setup(arguments);
  const SharedDraft draft(world, folder, 0);
  Founder founder(world, arguments, setup, draft.path() / "setup");
  Run run(world, setup, draft.path() / "setup", "");
  news = founder.fill_starts(run);
  bool is_new = false;
  world.on_root([&] {
    is_new = !folder.latest();
    if (!is_new && nlohmann::json(folder.setup()) != nlohmann::json(setup))
      refuse(arguments.words[0], " holds a run with other flags or starts; choose another folder");
  });
  world.comm().broadcast(&is_new, sizeof is_new, 0);
  if (!is_new) return false;
  Progress progress = run.write_state(draft.path(), folder.path(), 0, {});
  world.on_root([&] {
    refuse_to_overwrite(folder, setup, progress.outputs);
    progress.taken["earlier runs"] = founder.used_up_files();
    folder.commit_setup(draft.on_root(), setup);
    folder.commit(draft.on_root(), progress);
  });
  return true;
}

}  // namespace

ExitCode init(const World& world, const Arguments& arguments) {
  RunFolder folder(arguments.words[0]);
  world.on_root([&] {
    folder.refuse_foreign_state();
    folder.lock();
  });
  std::string news;
  if (!found_run(world, arguments, folder, news))
    news = "This run has been made already, so it stays as it is.\n";
  const Standing standing = take_up(world, folder);
  repair_outputs(world, folder, standing);
  if (world.is_root()) show(standing.progress, arguments, news);
  return fine;
}

}  // namespace talweg::command
