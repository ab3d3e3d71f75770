#pragma once

#include "methods/kfac/layer.hpp"
#include "methods/kfac/options.hpp"
#include "methods/solver.hpp"

namespace talweg::detail {

/// What K-FAC keeps for a whole optimizer: its layers and a few counters.
class KfacSolver final : public Solver, public Layers {
 public:
  struct Counters {
    std::int64_t burned_in = 0;   ///< steps that only gathered statistics
    std::int64_t updates = 0;     ///< steps after the burn-in
    std::int64_t failures = 0;    ///< how many refreshes in a row have had an inverse that failed
    std::int64_t halvings = 0;    ///< how often the last line search halved the step
    std::int64_t rejections = 0;  ///< how many steps in a row have been rejected
    double damping = 0;           ///< the adapted λ, or 0 before it has adapted
  };

  static std::unique_ptr<Solver> make() { return std::make_unique<KfacSolver>(); }

  /// Gives each layer an owner, and gives that rank the layer's inverses. The plan depends only on
  /// the layers.
  void allocate(const Executor& executor, const Comm& comm, const Recipe&) override;
  std::vector<StateRecord> state() override;
  std::unique_ptr<Stepper> make_stepper(const Executor& executor,
                                        const std::vector<Batch>& batches) override;
  void restart(const Executor& executor) override;
  bool has_begun() const override { return counters.burned_in + counters.updates > 0; }
  void forget_step_inputs() override;
  void check(const Recipe& recipe) const override;
  std::string describe() const override;
  std::int64_t state_bytes() const override;
  MemoryEstimate estimate_memory(const Executor& executor, const Comm& comm, const Recipe&,
                                 RowCounts) const override;
  Layers* layers() override { return this; }

  void add_layer(const Executor& executor, const Recipe& recipe, const std::string& name,
                 const std::vector<Member>& members, const Options& options) override;
  bool has_layer(const std::string& name) const override { return by_name.count(name) > 0; }
  bool wants_statistics(const Recipe& recipe) const override;

  /// Throws, and changes nothing, if the arrays do not fit the layer.
  void record(const Executor& executor, const Recipe& recipe, const std::string& name,
              const Tensor& inputs, const Tensor& cotangents, Pass pass) override;
  std::int64_t record_sums(const Executor& executor, const Recipe& recipe, const std::string& name,
                           const Sums& sums) override;

  bool is_burning_in(const KfacOptions& options) const {
    return counters.updates == 0 && counters.burned_in < options.burn_in_steps;
  }

  /// Whether the coming step averages in statistics for the layer.
  bool is_due(const LayerState& layer, const KfacOptions& options) const {
    return layer.statistics_overdue || counters.updates % options.curvature_period == 0;
  }

  std::map<std::string, LayerState, NaturalOrder> by_name;
  Counters counters;

 private:
  /// A worker with at least so much scratch memory.
  Worker& recorder(const Executor& executor, const Recipe& recipe, std::int64_t bytes);

  std::vector<int> plan_owners(int ranks) const;

  std::optional<Worker> recorder_;  ///< its scratch memory grows with the largest batch
  std::int64_t recorder_bytes_ = 0;
};

/// The time and the memory that preconditioning a layer takes.
BlockScheduler::Job job_of(const LayerState& layer);

}  // namespace talweg::detail
