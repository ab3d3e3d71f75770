#pragma once

#include <algorithm>
#include <vector>

#include "core/errors.hpp"
#include "problem/problem.hpp"
#include "step/copy_check.hpp"

namespace talweg::detail {

/// The setting that the stages of a Pipeline are built for. It does not change while they live.
struct Context {
  const Executor& executor;
  const Topology& topology;
  std::vector<Entry*> entries;
  bool local;        ///< ranks step on their own gradients; see steps_locally
  bool overlapping;  ///< the caller marks gradients ready

  /// With `overlapping`, each entry's Entry::sequence on rank 0.
  std::vector<std::int64_t> sequences;

  /// For each entry with blocks, which ranks update which elements; see find_holders.
  std::vector<Holders> holders;

  Problem& problem;

  const Comm& comm() const { return topology.all(); }

  /// Whether some entry has the array `which`. The ranks have already agreed on the answer.
  bool any_has(Tensor Entry::*which) const {
    return std::any_of(entries.begin(), entries.end(),
                       [&](const Entry* entry) { return static_cast<bool>(entry->*which); });
  }

  /// Every entry's values or gradient, in the form that comm/packing.hpp takes. An absent array
  /// becomes a tensor of the right shape with null data.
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
  /// This rank's weight in a reduction; if it is 0, this rank's gradients are not read.
  double weight;
  double total_weight;  ///< the sum of all ranks' weights
  bool any_absent;      ///< some rank lacks some gradient
  bool any_ready;       ///< some rank has marked some gradient ready
  bool has_objective;
  double objective_share;  ///< this rank's weight in the reduced objective
  /// The sum of all ranks' weights in the objective if the objective is a mean, and otherwise 1.
  double objective_divisor;
  Copies copies;  ///< of the objective and the constraints' values
};

}  // namespace talweg::detail
