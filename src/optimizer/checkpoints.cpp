#include <talweg/checkpoints.hpp>

#include <chrono>
#include <csignal>
#include <list>

#include "checkpoint/folder.hpp"
#include "optimizer/engine.hpp"
#include "persistence/signals.hpp"

namespace talweg {

using namespace detail;

const OptionTable& detail::checkpoint_options() {
  static const OptionTable table{
      Option::integer("every", 0, non_negative,
                      "Save at each multiple of this step; 0 turns it off")
          .setup(),
      Option::real("every_seconds", 0, non_negative,
                   "Save this long after the last save; 0 turns it off")
          .setup(),
      Option::integer("keep", 2, non_negative, "How many of the newest to keep; 0 keeps all")
          .setup(),
      Option::choice("signals", {"none", "usr1", "term", "both"},
                     "Save and stop on SIGUSR1, SIGTERM or either")
          .setup(),
      Option::real(
          "deadline_seconds", 0, non_negative,
          "Save and stop before this much time has passed since construction; 0 turns it off")
          .setup()};
  return table;
}

class Checkpoints::Keeper {
 public:
  Keeper(std::string folder, const Options& options) : folder_(std::move(folder)) {
    try {
      if (folder_.empty())
        fail(ErrorCode::invalid_argument, "the folder of the checkpoints is empty; use \".\"");
      settings_ = Settings({&checkpoint_options()}, Assignments(options), "checkpoints");
    } catch (const Error& error) {
      if (!has_peers()) throw;
      error_ = error;
      return;
    }
    identity_ = folder_;
    for (const auto& [key, value] : settings_.assignments())
      identity_ += concat("\n", key, "=", value);
    const std::string_view signals = settings_.choice("signals");
    if (signals == "usr1" || signals == "both") watches_.emplace_back(SIGUSR1);
    if (signals == "term" || signals == "both") watches_.emplace_back(SIGTERM);
  }

  ResumeReport resume(Engine& engine) {
    agree(engine, "Checkpoints::resume", 0);
    ResumeReport report;
    for (const std::int64_t step : steps_in_folder(engine)) {
      const std::string path = checkpoint_path(folder_, step);
      try {
        engine.load({path});
      } catch (const Error& error) {
        if (error.code() != ErrorCode::checkpoint_damaged) throw;
        report.passed_over.push_back({path, std::string(reason(error))});
        continue;
      }
      report.path = path;
      break;
    }
    if (!report && !report.passed_over.empty()) {
      std::string reasons;
      for (const auto& [path, why] : report.passed_over) reasons += concat("\n  ", why);
      fail(ErrorCode::checkpoint_damaged, "every checkpoint in ", folder_,
           " is damaged; restore one, or move them away to start afresh:", reasons);
    }
    on_root(engine, [&] {
      for (const auto& [path, why] : report.passed_over) set_aside(path);
    });
    engine.resume_log();
    seen_step_ = engine.step_count();
    if (report) saved_step_ = seen_step_;
    saved_changes_ = engine.changes();
    last_update_ = last_save_ = now();
    return report;
  }

  CheckpointReport update(Engine& engine) {
    if (last_update_ >= 0) longest_step_ = std::max(longest_step_, now() - last_update_);
    std::uint32_t events =
        agree(engine, "Checkpoints::update",
              own_events() | (engine.changes() != saved_changes_ ? changed : none));
    const std::int64_t step = engine.step_count();
    const std::int64_t every = settings_.integer("every");
    const std::int64_t before = seen_step_ >= 0 ? seen_step_ : std::max<std::int64_t>(step - 1, 0);
    const bool is_due = every > 0 && step / every > before / every;
    if (stopped_by_deadline_) events &= ~deadline;  // the caller has chosen to go on

    CheckpointReport report;
    // A skipped step or a new option changes the state, but not the step count.
    const bool is_unsaved = step != saved_step_ || (events & changed) != 0;
    report.saved = (is_due && step != saved_step_) || ((events & ~changed) != 0 && is_unsaved);
    if (report.saved) {
      write(engine);
      events |= agree(engine, "Checkpoints::update",
                      own_events());  // what came during the save needs no other
    }
    seen_step_ = step;
    stopped_by_deadline_ = stopped_by_deadline_ || (events & deadline) != 0;
    if ((events & signalled) != 0) {
      for (SignalWatch& watch : watches_) watch.forget();
      report.stop = StopReason::signal;
    } else if (stopped_by_deadline_ && step == saved_step_) {
      report.stop = StopReason::deadline;
    }
    last_update_ = now();
    return report;
  }

  std::string save(Engine& engine) {
    agree(engine, "Checkpoints::save", 0);
    return write(engine);
  }

 private:
  enum Event : std::uint32_t {
    none = 0,
    time_to_save = 1,
    signalled = 2,
    deadline = 4,
    changed = 8
  };

  double now() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

  std::uint32_t own_events() const {
    if (error_) return 0;
    const double period = settings_.real("every_seconds");
    const double limit = settings_.real("deadline_seconds");
    std::uint32_t events = 0;
    if (period > 0 && now() - last_save_ >= period) events |= time_to_save;
    if (limit > 0 && longest_save_ == 0 && now() >= limit / 2)
      events |= time_to_save;  // to time one
    // There must be time for another step and a save, even if both are slower than ever.
    if (limit > 0 && now() + 1.5 * (longest_step_ + longest_save_) >= limit) events |= deadline;
    for (const SignalWatch& watch : watches_) {
      if (watch.pending()) events |= signalled;
    }
    return events;
  }

  std::uint32_t agree(Engine& engine, std::string_view call, std::uint32_t events) const {
    return engine.agree(call, identity_, error_, events);
  }

  template <class Work>
  static void on_root(const Engine& engine, const Work& work) {
    collectively(engine.comm(), [&] {
      if (engine.comm().rank() == 0) work();
    });
  }

  std::vector<std::int64_t> steps_in_folder(const Engine& engine) const {
    std::vector<std::int64_t> steps;
    on_root(engine, [&] {
      make_folder(folder_);
      steps = stored_steps(folder_);
    });
    engine.comm().broadcast(steps, 0);
    return steps;
  }

  std::string write(Engine& engine) {
    const double start = now();
    const std::int64_t step = engine.step_count();
    const std::vector<std::int64_t> steps = steps_in_folder(engine);
    // Otherwise rotation would remove this one, and the next resume would take up the other run.
    if (!steps.empty() && steps.front() >= step && (steps.front() > step || saved_step_ != step)) {
      fail(ErrorCode::invalid_argument, "cannot save step ", step, ", because ",
           checkpoint_path(folder_, steps.front()),
           " is from another run or a later step; resume first, move it away, or choose another "
           "folder");
    }
    on_root(engine, [&] { remove_temporaries(folder_); });
    Location location{checkpoint_path(folder_, step)};
    location.verified = true;
    engine.save(location);
    saved_step_ = step;
    saved_changes_ = engine.changes();
    if (settings_.integer("keep") > 0)
      on_root(engine, [&] { keep_newest(folder_, settings_.integer("keep")); });
    last_save_ = now();
    longest_save_ = std::max(longest_save_, last_save_ - start);
    return location.path;
  }

  std::string folder_;
  std::string identity_;  ///< what the ranks must agree on
  Settings settings_;
  std::optional<Error> error_;
  std::list<SignalWatch> watches_;
  std::int64_t seen_step_ = -1, saved_step_ = -1, saved_changes_ = 0;
  bool stopped_by_deadline_ = false;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  double last_update_ = -1, last_save_ = 0, longest_step_ = 0, longest_save_ = 0;
};

Checkpoints::Checkpoints(const std::string& folder, const Options& options)
    : keeper_(std::make_unique<Keeper>(folder, options)) {}

Checkpoints::Checkpoints(Checkpoints&&) noexcept = default;
Checkpoints& Checkpoints::operator=(Checkpoints&&) noexcept = default;
Checkpoints::~Checkpoints() = default;

ResumeReport Checkpoints::resume(Optimizer& optimizer) {
  return keeper_->resume(*optimizer.engine_);
}

CheckpointReport Checkpoints::update(Optimizer& optimizer) {
  return keeper_->update(*optimizer.engine_);
}

std::string Checkpoints::save(Optimizer& optimizer) { return keeper_->save(*optimizer.engine_); }

}  // namespace talweg
