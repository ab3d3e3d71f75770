#include <talweg/checkpoints.hpp>

#include "checkpoint/claim.hpp"
#include "checkpoint/folder.hpp"
#include "optimizer/engine.hpp"
#include "persistence/save_timer.hpp"

namespace talweg {

using namespace detail;

class Checkpoints::Keeper {
 public:
  Keeper(std::string folder, const Options& options) : folder_(std::move(folder)) {
    try {
      if (folder_.empty())
        fail(ErrorCode::invalid_argument, "the folder of the checkpoints is empty; use \".\"");
      const Settings settings({&table_of<CheckpointOptions>()}, Assignments(options),
                              "checkpoints");
      anchor_.emplace(folder_);
      identity_ = folder_;
      for (const auto& [key, value] : settings.assignments())
        identity_ += concat("\n", key, "=", value);
      options_ = CheckpointOptions(&settings);
      if (is_automatic(options_.deadline_seconds))
        options_.deadline_seconds = seconds_left_in_job();
    } catch (const Error& error) {
      if (!has_peers()) throw;
      error_ = error;
    }
    timer_.start(options_);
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
    if (!report) engine.resume_log();
    seen_step_ = engine.step_count();
    if (report) saved_step_ = seen_step_;
    saved_changes_ = engine.changes();
    timer_.resumed();
    return report;
  }

  CheckpointReport update(Engine& engine) {
    timer_.step_ended();
    std::uint32_t events =
        agree(engine, "Checkpoints::update",
              timer_.events() |
                  (engine.changes() != saved_changes_ ? SaveTimer::changed : SaveTimer::none));
    const std::int64_t step = engine.step_count();
    const std::int64_t every = options_.every;
    const std::int64_t before = seen_step_ >= 0 ? seen_step_ : std::max<std::int64_t>(step - 1, 0);
    const bool is_due = every > 0 && step / every > before / every;
    if (stopped_by_deadline_) events &= ~SaveTimer::deadline;  // the caller has chosen to go on

    CheckpointReport report;
    // A skipped step or a new option changes the state, but not the step count.
    const bool is_unsaved = step != saved_step_ || (events & SaveTimer::changed) != 0;
    report.saved =
        (is_due && step != saved_step_) || ((events & ~SaveTimer::changed) != 0 && is_unsaved);
    if (report.saved) {
      write(engine);
      events |= agree(engine, "Checkpoints::update",
                      timer_.events());  // an event during the save needs no second save
    }
    seen_step_ = step;
    stopped_by_deadline_ = stopped_by_deadline_ || (events & SaveTimer::deadline) != 0;
    if ((events & SaveTimer::signalled) != 0) {
      timer_.forget_signals();
      report.stop = StopReason::signal;
    } else if (stopped_by_deadline_ && step == saved_step_) {
      report.stop = StopReason::deadline;
    }
    timer_.step_begins();
    return report;
  }

  std::string save(Engine& engine) {
    agree(engine, "Checkpoints::save", 0);
    return write(engine);
  }

 private:
  std::uint32_t agree(Engine& engine, std::string_view call, std::uint32_t events) const {
    return engine.agree(call, identity_, error_, events);
  }

  template <class Work>
  static void on_root(const Engine& engine, const Work& work) {
    collectively(engine.comm(), [&] {
      if (engine.comm().rank() == 0) work();
    });
  }

  std::vector<std::int64_t> steps_in_folder(const Engine& engine) {
    std::vector<std::int64_t> steps;
    on_root(engine, [&] {
      folder_ = anchor_->now();
      claim_ = claim_folder(folder_);
      steps = stored_steps(folder_);
    });
    engine.comm().broadcast(folder_, 0);
    engine.comm().broadcast(steps, 0);
    return steps;
  }

  std::string write(Engine& engine) {
    const double start = timer_.now();
    const std::int64_t step = engine.step_count();
    const std::vector<std::int64_t> steps = steps_in_folder(engine);
    // Otherwise rotation would remove this one, and the next resume would take up the other run.
    if (!steps.empty() && steps.front() >= step && (steps.front() > step || saved_step_ != step)) {
      fail(ErrorCode::invalid_argument, "cannot save step ", step, ", because ",
           checkpoint_path(folder_, steps.front()),
           " is from another run or a later step; resume first, move it away, or choose another "
           "folder");
    }
    on_root(engine, [&] { remove_temporaries(folder_, *claim_); });
    Location location{checkpoint_path(folder_, step)};
    location.read_back = options_.read_back ? ReadBack::everything : ReadBack::metadata;
    engine.save(location);
    saved_step_ = step;
    saved_changes_ = engine.changes();
    if (options_.keep > 0) on_root(engine, [&] { keep_newest(folder_, options_.keep); });
    timer_.saved_since(start);
    return location.path;
  }

  std::optional<AnchoredPath> anchor_;
  std::string folder_;    ///< as rank 0 has last spelled it
  std::string identity_;  ///< what the ranks must agree on
  CheckpointOptions options_;
  std::optional<Error> error_;
  std::shared_ptr<const Claim> claim_;  ///< on rank 0, from the first resume or save on
  SaveTimer timer_;
  std::int64_t seen_step_ = -1, saved_step_ = -1, saved_changes_ = 0;
  bool stopped_by_deadline_ = false;
};

Checkpoints::Checkpoints(const std::string& folder, const Options& options)
    : keeper_(std::make_unique<Keeper>(folder, options)) {}

Checkpoints::Checkpoints(Checkpoints&&) noexcept = default;
Checkpoints& Checkpoints::operator=(Checkpoints&&) noexcept = default;
Checkpoints::~Checkpoints() = default;

ResumeReport Checkpoints::resume(Optimizer& optimizer) {
  Engine& engine = engine_of(optimizer);
  return or_abort(engine.comm(), [&] { return keeper_->resume(engine); });
}

CheckpointReport Checkpoints::update(Optimizer& optimizer) {
  Engine& engine = engine_of(optimizer);
  return or_abort(engine.comm(), [&] { return keeper_->update(engine); });
}

std::string Checkpoints::save(Optimizer& optimizer) {
  Engine& engine = engine_of(optimizer);
  return or_abort(engine.comm(), [&] { return keeper_->save(engine); });
}

}  // namespace talweg
