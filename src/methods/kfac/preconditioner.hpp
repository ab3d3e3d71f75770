#pragma once

#include "comm/staged.hpp"
#include "methods/kfac/averager.hpp"
#include "methods/kfac/inverses.hpp"
#include "methods/kfac/solver.hpp"

namespace talweg::detail {

/// Updates K-FAC's statistics and inverses during a step, and applies the inverses to a vector.
/// `absorb`, `check_averages` and `apply` are collective, and write only scratch memory; `commit`
/// makes their results last.
class Preconditioner {
 public:
  Preconditioner(const Executor& executor, const Batch& batch, KfacSolver& solver);

  /// The length of the vectors that `apply` takes. They hold the layers end to end, sorted by
  /// owner.
  std::int64_t size() const { return shares_.back(); }

  /// Where a layer's weight or bias starts in those vectors.
  std::int64_t offset_of(const ParameterStep* parameter) const { return offsets_.at(parameter); }

  /// Adds the recorded statistics to the moving averages. It does not wait for a device.
  void absorb(const StepContext& context, double decay);

  /// Returns false if those averages are not finite and the step is to be skipped. Only the first
  /// call after `absorb` does anything. It waits for a device, unless something else has since.
  bool check_averages(const StepContext& context);

  /// Chooses the layers whose inverses `apply` is to recompute, and returns whether there are any.
  /// `is_period` says that all of them are due.
  bool plan_refresh(bool is_period);

  /// v ← the power of each layer's damped block, times g. Returns the number of layers whose
  /// inverses were recomputed, and the number for which that failed.
  std::array<std::int64_t, 2> apply(const StepContext& context, const Damping& damping, void* g,
                                    void* v);

  /// The name of a layer whose inverse has failed in the last `apply`. There must be one.
  const std::string& first_failed() const;

  /// Moves the new statistics and inverses into the layers' state.
  void commit();

 private:
  /// The working data of one layer in the current step.
  struct Slot {
    const std::string* name;
    LayerState* layer;
    std::int64_t offset = 0;
    /// On the owner only: the factors summed over all ranks, and the next inverses.
    Tensor total{}, inverses{};
    std::array<LayerState::Term, 2> averages{};
    bool statistics_due = false, inverses_due = false;
    bool absorbed = false, refreshing = false;

    bool is_active() const {
      return layer->parameters[0]->active || (layer->has_bias && layer->parameters[1]->active);
    }
    const Tensor& own_factors() const { return absorbed ? layer->sums : layer->factors; }
  };

  void average_term(std::int64_t index, int term, double share, double rate);
  LayerJob job_for(const Slot& slot, void* g, void* v) const;
  bool joins(std::int64_t own) const;

  const Executor& executor_;
  const Comm& comm_;
  const KfacSolver& solver_;
  ScalarType type_;
  std::vector<Slot> slots_;
  std::vector<std::int64_t> own_;  ///< the slots of this rank's layers, sorted by their outlines
  std::vector<LayerJob> jobs_;     ///< one for each of those
  std::vector<Outcome> outcomes_;
  Offsets shares_;
  std::map<const ParameterStep*, std::int64_t> offsets_;
  std::optional<BlockScheduler> scheduler_;
  FactorAverager averager_;
  bool is_unchecked_ = false;
  std::vector<std::int64_t> counts_;  ///< for each term of each slot: calls, examples and locations
  std::vector<std::int64_t> failed_;  ///< for each slot, 1 if its inversion has failed
  Staging factor_staging_, vector_staging_;
};

}  // namespace talweg::detail
