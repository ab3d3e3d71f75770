#pragma once

#include <algorithm>
#include <vector>

#include "core/errors.hpp"
#include "problem/problem.hpp"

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

  /// For each entry with blocks, which ranks update which elements; see find_holders.
  std::vector<std::vector<Holder>> holders;

  Problem& problem;

  const Comm& comm() const { return topology.all(); }

  /// Whether some entry has such an array. The ranks have agreed on that.
  bool any_has(Tensor Entry::*which) const {
    return std::any_of(entries.begin(), entries.end(),
                       [&](const Entry* entry) { return static_cast<bool>(entry->*which); });
  }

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

/// What the ranks agreed on as a step began.
struct StepInputs {
  std::int64_t completed;  ///< how many steps came before this one
  double weight;        ///< this rank's weight in a reduction; with 0, its gradients are not read
  double total_weight;  ///< of all ranks
  bool any_absent;      ///< some rank lacks some gradient
  bool any_ready;       ///< some rank has marked some gradient ready
  bool has_objective;
  double objective_share;    ///< this rank's weight in the reduced objective
  double objective_divisor;  ///< the weight of all ranks in it, if it is a mean, and otherwise 1
};

}  // namespace talweg::detail
