#pragma once

// Computes and applies a power of one layer's curvature block, on the rank that owns the layer.

#include "methods/kfac/layer.hpp"
#include "methods/kfac/options.hpp"

namespace talweg::detail {

struct Damping {
  DampingForm form;
  double gamma;
  double power;
};

/// Fills `inverses` from `factors`, which are summed over all ranks. Returns false on failure.
template <class T>
bool invert_block(Worker& worker, const LayerState& layer,
                  const std::array<LayerState::Term, 2>& averages, const Tensor& factors,
                  const Tensor& inverses, const Damping& damping);

/// v ← (block + γ·I)^power·g. Both g and v hold the weight's elements and then the bias's. `block`
/// is the layer's inverses, or its factors if the curvature is diagonal.
template <class T>
void precondition(Worker& worker, const LayerState& layer, const Tensor& block,
                  const Damping& damping, T* g, T* v);

}  // namespace talweg::detail
