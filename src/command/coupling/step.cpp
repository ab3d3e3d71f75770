// talweg step, and talweg status.

#include <cmath>

#include "command/coupling/answer.hpp"
#include "optimizer/engine.hpp"

namespace talweg::command {
namespace {

void refuse_if_changed(const Run& run, const fs::path& folder, std::string_view remedy) {
  std::string culprit;
  if (run.check_outputs(folder, culprit) == Run::Outputs::changed)
    refuse(culprit, " no longer holds what Talweg has asked to have evaluated. ", remedy);
}

/// Returns false if the run has no more use for an answer there.
bool take_up_point(Run& run, const RunFolder& folder, std::int64_t number, Inputs& inputs) {
  run.optimizer.points();
  const bool is_wanted = engine_of(run.optimizer).query(false, [&](Problem& problem) {
    const PointStore::Point* point = problem.points().find(number);
    return point != nullptr && point->answer.empty();
  });
  if (!is_wanted) return false;
  const fs::path own = folder.path() / points_folder / to_text(number);
  run.optimizer.show_point(number);
  refuse_if_changed(run, own, "Remove its folder, and repeat talweg init to write it again");
  inputs.answer_point(moved_to(run.fields.begin()->second.model, own).paths.front());
  return true;
}

/// Returns what to say of the step.
std::string take_step(const World& world, const Arguments& arguments, const RunFolder& folder,
                      const Standing& standing) {
  Run run(world, standing.setup, folder.setup_folder(), folder.path() / log_name);
  load_state(run, folder, standing);
  const std::int64_t completed = standing.progress.completed;
  const std::optional<std::int64_t> point = arguments.count("--point");
  if (!standing.outputs_untouched && !point) {
    refuse_if_changed(run, folder.path(),
                      concat("Repeat the last ", completed > 0 ? "step" : "talweg init",
                             " to write it again, or start a new run from it"));
  }
  if (arguments.has("--options")) run.optimizer.options(arguments.options());
  Inputs inputs(run, standing, arguments.count("--shots"));
  if (point && !take_up_point(run, folder, *point, inputs))
    return concat("Point ", *point,
                  " has been taken, or is no longer needed, so nothing has changed.\n");
  const StepReport report = answer_request(run, inputs, arguments);

  const SharedDraft draft(world, folder, completed + 1);
  Progress progress =
      run.write_state(draft.path(), folder.path(), standing.progress.last_point, report);
  if (point && report.evaluations == 0) progress.report = standing.progress.report;
  progress.completed = completed + 1;
  world.on_root([&] {
    inputs.hand_on(progress);
    folder.commit(draft.on_root(), progress);
  });
  if (point) return concat(inputs.describe_terms(), "Took point ", *point, ".\n");
  return concat(inputs.describe_terms(), "Took evaluation ", completed + 1,
                report.running() && !std::isnan(report.objective)
                    ? concat(", with the objective ", report.objective)
                    : "",
                report.skipped ? ", and skipped the step" : "", ".\n");
}

}  // namespace

ExitCode step(const World& world, const Arguments& arguments) {
  const std::optional<std::int64_t> number = arguments.count("--evaluation");
  const std::optional<std::int64_t> point = arguments.count("--point");
  if (number.has_value() == point.has_value())
    refuse("step needs --evaluation N or else --point K, which talweg status tells");
  RunFolder folder(arguments.words[0]);
  world.on_root([&] {
    folder.require_latest();
    folder.lock();
  });
  Standing standing = take_up(world, folder);
  const std::int64_t completed = standing.progress.completed;
  std::string news;
  const bool goes_on = standing.progress.status == Status::running || arguments.has("--options");
  if (point && *point > standing.progress.last_point) {
    refuse(arguments.words[0], " has no point ", *point,
           standing.setup.batch > 0 ? "" : "; without --batch, give --evaluation N");
  } else if (point) {
    news = goes_on ? take_step(world, arguments, folder, standing)
                   : "The run has ended, so nothing has changed.\n";
    standing = take_up(world, folder);
  } else if (!standing.progress.points.empty()) {
    refuse("this run has --batch, so give --point K in place of --evaluation");
  } else if (*number == completed) {
    repair_outputs(world, folder, standing);
    news = concat("Evaluation ", completed, " has been taken already, so nothing has changed.\n");
  } else if (*number != completed + 1) {
    refuse("this is --evaluation ", *number, ", and the next one of ", arguments.words[0], " is ",
           completed + 1);
  } else if (!goes_on) {
    refuse("the run has ended. To carry on, give this step --options, such as a larger ",
           "max_evaluations");
  } else {
    news = take_step(world, arguments, folder, standing);
    standing = take_up(world, folder);
  }
  if (world.is_root()) show(standing.progress, arguments, news);
  const Status status = standing.progress.status;
  return status == Status::running ? fine : status == Status::converged ? converged : stopped;
}

ExitCode status(const Arguments& arguments) {
  RunFolder folder(arguments.words[0]);
  const std::int64_t latest = folder.require_latest();
  if (!folder.is_published(latest) ||
      (folder.is_new_copy(latest) && can_access(folder.after(latest), true))) {
    folder.lock();
    folder.publish(folder.require_latest());
    folder.note_copy(folder.require_latest());
  }
  show(folder.progress(folder.require_latest()), arguments);
  return fine;
}

}  // namespace talweg::command
