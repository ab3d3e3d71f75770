// talweg step, and talweg status.

#include <cmath>

#include "command/coupling/answer.hpp"
#include "core/option_table.hpp"

namespace talweg::command {
namespace {

std::optional<std::int64_t> count_from(const Arguments& arguments, const char* flag) {
  if (!arguments.has(flag)) return std::nullopt;
  return static_cast<std::int64_t>(
      Option::integer(flag, 1, {1}, "").parse(arguments.all(flag).back()));
}

/// Returns what to say of the step.
std::string take_step(const World& world, const Arguments& arguments, const RunFolder& folder,
                      const Standing& standing) {
  Run run(world, standing.setup, folder.setup_folder(), folder.path() / log_name);
  load_state(run, folder, standing);
  const std::int64_t completed = standing.progress.completed;
  std::string culprit;
  if (!standing.outputs_untouched &&
      run.check_outputs(folder.path(), culprit) == Run::Outputs::changed) {
    refuse(culprit, " no longer holds what Talweg has asked to have evaluated. Repeat the last ",
           completed > 0 ? "step" : "talweg init",
           " to write it again, or start a new run from it");
  }
  if (arguments.has("--options")) run.optimizer.options(arguments.options());
  Inputs inputs(run, standing, count_from(arguments, "--shots"));
  const StepReport report = answer_request(run, inputs, arguments);

  const SharedDraft draft(world, folder, completed + 1);
  Progress progress = run.write_state(draft.path(), report);
  progress.completed = completed + 1;
  world.on_root([&] {
    inputs.hand_on(progress);
    folder.commit(draft.on_root(), progress);
  });
  return concat(inputs.describe_terms(), "Took evaluation ", completed + 1,
                report.running() && !std::isnan(report.objective)
                    ? concat(", with the objective ", report.objective)
                    : "",
                report.skipped ? ", and skipped the step" : "", ".\n");
}

}  // namespace

ExitCode step(const World& world, const Arguments& arguments) {
  const std::optional<std::int64_t> number = count_from(arguments, "--evaluation");
  if (!number) refuse("step needs --evaluation N, which talweg status tells");
  RunFolder folder(arguments.words[0]);
  world.on_root([&] {
    folder.require_latest();
    folder.lock();
  });
  Standing standing = take_up(world, folder);
  const std::int64_t completed = standing.progress.completed;
  std::string news;
  if (*number == completed) {
    repair_outputs(world, folder, standing);
    news = concat("Evaluation ", completed, " has been taken already, so nothing has changed.\n");
  } else if (*number != completed + 1) {
    refuse("this is --evaluation ", *number, ", and the next one of ", arguments.words[0], " is ",
           completed + 1);
  } else if (standing.progress.status != Status::running && !arguments.has("--options")) {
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
