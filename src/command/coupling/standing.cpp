#include "command/coupling/standing.hpp"

namespace talweg::command {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Standing, setup, progress, publication, outputs_untouched)

Standing take_up(const World& world, const RunFolder& folder) {
  std::string text;
  world.on_root([&] {
    const std::int64_t latest = folder.require_latest();
    Standing standing{folder.setup(), folder.progress(latest), {}};
    folder.publish(latest);
    standing.publication = folder.publication(latest);
    std::vector<std::uint64_t> stamps;
    for (const std::string& name : standing.progress.outputs)
      stamps.push_back(FileStamp::of(folder.path() / name).hash);
    standing.outputs_untouched = stamps == standing.publication.stamps;
    text = nlohmann::json(standing).dump();
  });
  world.comm().broadcast(text, 0);
  return nlohmann::json::parse(text).get<Standing>();
}

void load_state(Run& run, const RunFolder& folder, const Standing& standing) {
  const std::int64_t completed = standing.progress.completed;
  try {
    run.optimizer.load(folder.after(completed) / RunFolder::checkpoint_name);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::checkpoint_damaged) throw;
    fail(ErrorCode::io, reason(error), ". To go back by one evaluation, remove the folder ",
         folder.after(completed).string(), ", and repeat the command before it");
  }
}

void repair_outputs(const World& world, const RunFolder& folder, const Standing& standing) {
  world.on_root([&] { folder.note_copy(standing.progress.completed); });
  if (standing.outputs_untouched) return;
  Run run(world, standing.setup, folder.setup_folder(), "");
  load_state(run, folder, standing);
  std::string culprit;
  const Run::Outputs found = run.check_outputs(folder.path(), culprit);
  Progress progress = standing.progress;
  const auto is_gone = [&](std::int64_t point) { return run.lacks_folder(folder.path(), point); };
  if (found == Run::Outputs::intact &&
      std::none_of(progress.points.begin(), progress.points.end(), is_gone))
    return;
  if (!progress.points.empty()) run.optimizer.points();
  const std::int64_t completed = standing.progress.completed;
  const SharedDraft draft(world, folder, completed);
  run.write_outputs(draft.path(), folder.path(), progress.last_point, progress);
  world.on_root(
      [&] { folder.publish_again(draft.on_root(), completed, found == Run::Outputs::changed); });
}

}  // namespace talweg::command
