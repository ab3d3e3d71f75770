#pragma once

#include "methods/kfac/inverses.hpp"
#include "methods/kfac/solver.hpp"

namespace talweg::detail {

/// K-FAC's statistics and inverses in a step. Its calls are collective, and until `commit` they
/// write only scratch.
class Preconditioner {
 public:
  Preconditioner(const Executor& executor, const Batch& batch, KfacSolver& solver);

  /// The length of a vector. It holds the layers end to end, in the order of their owners.
  std::int64_t size() const { return shares_.back(); }

  /// Where a layer's weight or bias starts in a vector.
  std::int64_t offset_of(const ParameterStep* parameter) const { return offsets_.at(parameter); }

  /// Averages in what has been recorded. Returns false if it is not finite, and the step is to be
  /// skipped.
  bool absorb(const StepContext& context, double decay);

  /// v ← the blocks' powers times g. Returns how many layers' inverses were computed and failed.
  std::array<std::int64_t, 2> apply(const StepContext& context, const Damping& damping,
                                    bool refreshes, void* g, void* v);

  /// The name of a layer whose inverse has failed in the last `apply`. There must be one.
  const std::string& first_failed() const;

  /// Makes the new statistics and inverses the layers' own.
  void commit();

 private:
  /// A layer's part in the present step.
  struct Slot {
    const std::string* name;
    LayerState* layer;
    std::int64_t offset = 0;
    Tensor total{}, inverses{};  ///< on the owner: the factors of all ranks, and the next inverses
    std::array<LayerState::Term, 2> averages{};
    bool statistics_due = false, inverses_due = false;
    bool absorbed = false, refreshing = false;

    bool is_active() const {
      return layer->parameters[0]->active || (layer->has_bias && layer->parameters[1]->active);
    }
    const Tensor& own_factors() const { return absorbed ? layer->sums : layer->factors; }
  };

  template <class T>
  void work(Worker& worker, std::int64_t index, const Damping& damping, T* g, T* v);

  const Executor& executor_;
  const Comm& comm_;
  const KfacSolver& solver_;
  ScalarType type_;
  bool gpu_aware_;
  std::vector<Slot> slots_;
  std::vector<std::int64_t> own_;
  Offsets shares_;
  std::map<const ParameterStep*, std::int64_t> offsets_;
  std::optional<BlockScheduler> scheduler_;
  Worker worker_;
  std::vector<std::int64_t> counts_;  ///< for each term of each slot: calls, examples and locations
  std::vector<std::int64_t> failed_;  ///< by slot
  std::vector<std::byte> factor_staging_, vector_staging_;
};

}  // namespace talweg::detail
