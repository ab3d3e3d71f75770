#pragma once

#include "methods/kfac/curvature.hpp"
#include "methods/kfac/inverses.hpp"

namespace talweg::detail {

/// K-FAC's statistics and inverses in a step. Its calls are collective, and until `commit` they
/// write only scratch.
class Preconditioner {
 public:
  Preconditioner(const Executor& executor, const Batch& batch);

  /// Vectors have the layers end to end, by owner.
  std::int64_t size() const { return shares_.back(); }

  /// Where a layer's weight or bias starts in one.
  std::int64_t offset_of(const ParameterStep* parameter) const { return offsets_.at(parameter); }

  /// Averages in what has been recorded. False if that is not finite and the step is to be skipped.
  bool absorb(const StepContext& context, double decay);

  /// v ← the blocks' powers times g. Returns how many layers' inverses were computed and failed.
  std::array<std::int64_t, 2> apply(const StepContext& context, const Damping& damping,
                                    bool refreshes, void* g, void* v);

  /// The name of a layer whose inverse has failed in that call. There must be one.
  const std::string& first_failed() const;

  void commit();

 private:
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
  const Curvature& curvature_;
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
