#pragma once

#include <chrono>
#include <list>

#include "persistence/checkpoint_options.hpp"
#include "persistence/signals.hpp"

namespace talweg::detail {

/// The seconds that this Slurm job has left, less a few for the program to exit. It is 0 outside a
/// job, and once the end that Slurm has announced is past, as in a job that has been given more
/// time.
double seconds_left_in_job();

/// Watches this rank's clock and signals, for reasons to save a checkpoint or to stop.
class SaveTimer {
 public:
  /// These are bits, which the ranks combine.
  enum Event : std::uint32_t {
    none = 0,
    time_to_save = 1,
    signalled = 2,
    deadline = 4,
    changed = 8
  };

  void start(const CheckpointOptions& options);

  /// The events that hold now. The bit `changed` is for the caller to add.
  std::uint32_t events() const;
  void forget_signals();

  /// Seconds since construction.
  double now() const;

  // From these it learns how long a step and a save can take.
  void resumed() { step_start_ = last_save_ = now(); }
  void step_begins() { step_start_ = now(); }
  void step_ended();
  void saved_since(double start);

 private:
  CheckpointOptions options_;
  std::list<SignalWatch> watches_;
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  double step_start_ = -1, last_save_ = 0, longest_step_ = 0, longest_save_ = 0;
};

}  // namespace talweg::detail
