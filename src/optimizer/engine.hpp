#pragma once

#include <memory>
#include <optional>
#include <string>

#include <talweg/taylor.hpp>

#include "checkpoint/checkpoint.hpp"
#include "comm/agreement.hpp"
#include "optimizer/rounds.hpp"
#include "optimizer/run_log.hpp"
#include "persistence/position.hpp"
#include "problem/problem.hpp"
#include "step/pipeline.hpp"

namespace talweg::detail {

/// What an edit leaves out of date.
enum class Stale { nothing, early_messages, hash, description, pipeline };

/// The state behind an Optimizer, and its collective calls.
class Engine {
 public:
  Engine(const Execution& execution, const Communicator& communicator, const Communicator& ensemble,
         const Options& options);

  /// Runs `change(problem)`, which is not collective, and returns what it has left Stale.
  template <class Change>
  void edit(const Change& change) {
    agreement_.locally([&] { invalidate(change(*problem_)); });
  }

  /// Returns `ask(problem)`, or `fallback` if its error is being held.
  template <class Result, class Ask>
  Result query(Result fallback, const Ask& ask) {
    agreement_.locally([&] { fallback = ask(*problem_); });
    return fallback;
  }

  void set_sample_weight(double weight);

  /// Starts the reductions that can start, after an entry's gradient has been marked ready.
  void start_early();

  StepReport step(std::optional<double> objective);

  /// What the next step must bring.
  Request request();

  /// These three implement the calls of Optimizer for evaluations side by side.
  std::vector<std::int64_t> points();
  void show_point(std::int64_t number);
  void answer(std::int64_t number, std::optional<double> objective);

  /// Undoes `show_point`.
  void hide_point();

  bool wants_derivatives();
  void add_rows();
  Uncertainty uncertainty();

  /// See Stepper::accepted_rows. Collective.
  std::vector<double> accepted_rows();

  JacobianReport check_jacobian(const std::function<void()>& fill_residuals, const Options& given);

  /// Throws unless a product is being asked for.
  const RequestArrays& request_arrays();

  /// Whether the caller's code is running inside a step, as one of its functions.
  bool is_stepping() const { return is_stepping_; }

  void save(const Location& location);
  const SaveReport& last_save() const { return last_save_; }
  void load(const Location& location);
  void load_values(const Location& location, const std::vector<std::string>& names);
  void set_hints(int fortran_info);

  /// Logs to a CSV file. With `columns`, which name each entry, it also has a solver's accepted
  /// point, and every parameter must be replicated. Collective.
  void log_with_point(const std::string& path, const std::vector<std::string>& columns);

  /// The run carries on from its present step; see RunLog::resume_at.
  void resume_log();

  /// Opens a collective call for another object, which may have an `error` to raise or `events` to
  /// share. Returns the events of all ranks.
  std::uint32_t agree(std::string_view call, std::string_view identity,
                      const std::optional<Error>& error, std::uint32_t events);

  MemoryEstimate estimate_memory();
  void restore_best();
  void restart(const Options& options);
  TaylorReport taylor_test(const LossFunction& objective, const Options& given);

  // The next five are for a framework that keeps the list of parameters, their gradients and their
  // state itself, as PyTorch does.

  /// Forgets a parameter and its state.
  void remove(const std::string& name);

  /// The parameter gets fresh state, in new memory.
  void forget_state(const std::string& name);

  /// Call this when gradients have kept their strides, and have moved to other addresses.
  void follow_gradients();

  /// Allocates any state that is missing, and waits for all work on it. Collective.
  void settle();

  void set_step_count(std::int64_t count);

  const Comm& comm() const { return topology_.all(); }
  const Topology& topology() const { return topology_; }
  const Executor& executor() const { return executor_; }
  const Position& position() const { return position_; }
  std::int64_t step_count() const { return position_.step; }

  /// Grows with each call on this rank that may change what a checkpoint holds.
  std::int64_t changes() const { return changes_; }

 private:
  double gradient_weight() const;
  void invalidate(Stale stale);

  /// For a change that frees what the pipeline refers to.
  void drop_pipeline();
  Request pending_request();  ///< the solver's, even if a function is going to answer it

  /// Opens a collective call, and runs `work(merged handshake)` if the ranks agree. Either way, no
  /// message is left on its way.
  template <class Work>
  void collective(std::string_view call, std::string_view path, Handshake handshake,
                  const Work& work) {
    // A reference needs no allocation.
    or_abort(comm(), [&] { run_collective(call, path, handshake, std::cref(work)); });
  }
  void run_collective(std::string_view call, std::string_view path, Handshake handshake,
                      const std::function<void(const Handshake&)>& work);

  /// Checks new parameters, allocates state and builds the pipeline, if some rank needs that.
  void prepare(const Handshake& merged);

  /// Adds the optimizer's hints and its choice of I/O to a location.
  Location with_io_options(Location location) const;

  /// Describes what must be the same on all ranks, beside options and parameters.
  std::string describe_others();

  Handshake step_handshake(std::optional<double> objective);

  void check_step(const Handshake& merged);
  void take_evaluation(std::optional<double> objective, StepReport& report);
  bool take_answers(std::optional<double> objective, StepReport& report);
  void run_step(const StepInputs& inputs, StepReport& report);
  Request take_callers_answer(const StepInputs& inputs);
  Request call_function(Request request);

  /// Keeps what a checkpoint says of a step, and logs it.
  void record(const StepReport& report);
  std::vector<double> accepted_point(const StepReport& report);

  Topology topology_;
  Executor executor_;
  Agreement agreement_;
  std::optional<Problem> problem_;
  std::optional<Rounds> rounds_;
  std::int64_t restarts_ = 0, changes_ = 0;
  std::optional<std::uint64_t> hash_;
  std::optional<std::uint64_t> others_hash_;  ///< kept apart, because describing allocates
  /// A stale pipeline is kept until the next collective, to answer messages that others have
  /// started.
  std::unique_ptr<Pipeline> pipeline_;
  bool stale_ = true;
  bool methods_checked_ = false, layers_checked_ = false;
  bool marked_ = false;       ///< some gradient is marked ready here
  bool overlapping_ = false;  ///< some rank has marked a gradient ready, at any time
  bool is_stepping_ = false;
  Position position_;
  std::optional<RunLog> log_;       ///< on rank 0
  std::optional<Error> log_error_;  ///< for the next step to raise
  Hints hints_;
  SaveReport last_save_;
  double sample_weight_ = 1;
  Copies copies_;  ///< in this step
  CopyCheck objective_check_;
};

}  // namespace talweg::detail
