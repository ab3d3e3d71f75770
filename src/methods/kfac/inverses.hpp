#pragma once

// Computes and applies a power of each layer's curvature block, on the rank that owns the layer.

#include "dense/roots.hpp"
#include "methods/kfac/layer.hpp"
#include "methods/kfac/options.hpp"

namespace talweg::detail {

struct Damping {
  DampingForm form;
  double gamma;
  double power;
};

/// One layer's arrays in a step.
struct LayerJob {
  const LayerState* layer;
  const std::array<LayerState::Term, 2>* averages;
  void* factors;        ///< summed over all ranks
  void* next_inverses;  ///< null unless they are to be recomputed
  void *g, *v;          ///< each holds the weight's elements and then the bias's
  bool has_failed = false;
};

/// Consecutive jobs, whose layers have one LayerState::outline, and which all recompute their
/// inverses or all keep them.
struct LayerBatch {
  LayerJob* jobs;
  Outcome* outcomes;  ///< host memory for one Outcome of each job
  std::int64_t count;
};

/// v ← (block + γ·I)^power·g, for each layer. It first recomputes the inverses that are due. A job
/// where that fails is marked, and takes the layer's old inverses.
template <class T>
void precondition(Worker& worker, const LayerBatch& batch, const Damping& damping);

}  // namespace talweg::detail
