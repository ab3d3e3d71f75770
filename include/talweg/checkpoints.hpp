#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <talweg/optimizer.hpp>

namespace talweg {

/// The result of Checkpoints::resume, which is the same on every rank.
struct ResumeReport {
  /// A newer checkpoint that was skipped because it is damaged. It has been renamed to
  /// PATH.damaged.
  struct PassedOver {
    std::string path;    ///< the path before the renaming
    std::string reason;  ///< the message of the error from reading the checkpoint
  };

  std::string path;  ///< the checkpoint that was loaded; empty if the folder had none
  std::vector<PassedOver> passed_over;  ///< the damaged checkpoints, newest first

  /// Whether a checkpoint was loaded.
  operator bool() const { return !path.empty(); }
};

/// Why a run should end now.
enum class StopReason : int {
  none = 0,      ///< the run may continue
  signal = 1,    ///< some rank has received a signal that the option `signals` names
  deadline = 2,  ///< another step and save might pass `deadline_seconds`, or the job's end
};

/// The result of Checkpoints::update, which is the same on every rank.
struct CheckpointReport {
  bool saved = false;                  ///< whether this call saved a checkpoint
  StopReason stop = StopReason::none;  ///< why the run should end, if it should

  /// Whether the run should end now. If so, the current step has been saved.
  bool should_stop() const { return stop != StopReason::none; }
};

/// Keeps an optimizer's recent checkpoints in a folder, as step_N.h5, and tells the caller when to
/// end the run because of a signal or an approaching deadline.
///
/// `resume`, `update` and `save` are collective over the optimizer's ranks. In a program with
/// several MPI ranks, the constructor does not throw for invalid arguments; the first of these
/// calls throws the error instead.
class Checkpoints {
 public:
  /// docs/options.md lists the options. Signal handlers are installed only if the option `signals`
  /// asks for them, and the destructor restores the previous handlers.
  explicit Checkpoints(const std::string& folder, const Options& options = {});

  /// Movable, but not copyable. A moved-from object can only be destroyed or assigned to.
  Checkpoints(Checkpoints&&) noexcept;

  /// Releases this object's state, as the destructor does, and takes over the other object's state.
  Checkpoints& operator=(Checkpoints&&) noexcept;

  /// Restores the previous signal handlers. Does not save a checkpoint.
  ~Checkpoints();

  /// Loads the newest undamaged checkpoint. The report converts to false only if the folder has no
  /// checkpoint at all. Throws if all checkpoints are damaged, or if the newest undamaged
  /// checkpoint does not match the optimizer. It also throws if the folder is read-only, or another
  /// running job's.
  ResumeReport resume(Optimizer& optimizer);

  /// Call this after each step. Saves a checkpoint if one is due, if any rank has received a
  /// signal, or if the deadline is near on any rank.
  CheckpointReport update(Optimizer& optimizer);

  /// Saves now, and returns the path.
  std::string save(Optimizer& optimizer);

 private:
  class Keeper;
  std::unique_ptr<Keeper> keeper_;
};

}  // namespace talweg
