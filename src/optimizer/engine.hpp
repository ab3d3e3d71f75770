#pragma once

#include <memory>
#include <optional>
#include <string>

#include "comm/agreement.hpp"
#include "optimizer/parameter_set.hpp"
#include "optimizer/pipeline.hpp"

namespace talweg::detail {

/// What an edit leaves out of date.
enum class Stale { nothing, hash, pipeline };

/// The state behind an Optimizer, and its collective calls.
class Engine {
 public:
  Engine(const Execution& execution, const Communicator& communicator, const Options& options);

  /// Runs `change(parameters)`, which is not collective and returns what it left Stale.
  template <class Change>
  void edit(const Change& change) {
    agreement_.locally([&] { invalidate(change(*parameters_)); });
  }

  /// Returns `ask(parameters)`, or `fallback` if its error is being held.
  template <class Result, class Ask>
  Result query(Result fallback, const Ask& ask) {
    agreement_.locally([&] { fallback = ask(*parameters_); });
    return fallback;
  }

  void set_sample_weight(double weight);

  StepReport step(std::optional<double> objective);
  void save(const std::string& path);
  void load(const std::string& path);

  const Executor& executor() const { return executor_; }
  std::int64_t step_count() const { return step_count_; }

 private:
  void invalidate(Stale stale);

  /// Opens a collective call, and returns the merged ballot.
  Ballot meet(std::string_view call, std::string_view path, Ballot ballot = {});

  /// Allocates state and builds the pipeline, wherever that is due. Collective.
  void prepare(const Ballot& merged);
  void compare_replicas();

  std::unique_ptr<Comm> comm_;
  Executor executor_;
  Agreement agreement_;
  std::optional<ParameterSet> parameters_;
  std::optional<std::uint64_t> hash_;
  std::unique_ptr<Pipeline> pipeline_;
  std::int64_t step_count_ = 0;
  double sample_weight_ = 1;
};

}  // namespace talweg::detail
