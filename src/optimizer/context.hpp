#pragma once

#include <vector>

#include "core/errors.hpp"
#include "optimizer/parameter_set.hpp"

namespace talweg::detail {

/// What the stages of a Pipeline are built for. It stays the same while they live.
struct Context {
  const Executor& executor;
  const Topology& topology;
  std::vector<Entry*> entries;
  bool local;        ///< ranks step on their own gradients; see steps_locally
  bool overlapping;  ///< the caller marks gradients ready

  /// With `overlapping`, each entry's Entry::sequence on rank 0.
  std::vector<std::int64_t> sequences;

  /// See find_holders.
  std::vector<std::vector<Holder>> holders;

  ParameterSet& parameters;
  bool has_weights;  ///< some parameter has, on some rank

  const Comm& comm() const { return topology.all(); }

  /// Every entry's values or gradient, as comm/packing.hpp takes them.
  std::vector<Tensor> tensors(Tensor Entry::*which) const {
    std::vector<Tensor> all;
    for (const Entry* entry : entries) {
      const Tensor& values = entry->values;
      all.push_back(entry->*which
                        ? entry->*which
                        : dense_tensor(nullptr, values.type, values.shape, values.memory));
    }
    return all;
  }
};

/// How far an optimizer has come.
struct Position {
  std::int64_t step = 0;
  double period_weight = 0;  ///< this rank's weights in the local steps since the last averaging
};

/// What the ranks agreed on as a step began.
struct StepInputs {
  std::int64_t completed;  ///< steps before this one
  double weight;           ///< this rank's in a reduction; 0 if it is not to be read
  double total_weight;     ///< of all ranks
  bool any_absent;         ///< some rank lacks some gradient
  bool any_ready;          ///< some rank has marked some gradient ready
  bool has_objective;
  double objective_share;  ///< this rank's weight in the reduced objective
};

}  // namespace talweg::detail
