#pragma once

// One layer's block of the curvature, raised to a power, on the rank that owns it.

#include "methods/kfac/layer.hpp"
#include "methods/kfac/options.hpp"

namespace talweg::detail {

struct Damping {
  DampingForm form;
  double gamma;
  double power;
};

/// Fills `inverses` from `factors`, which are the sums over all ranks. Returns false if that fails.
template <class T>
bool invert_block(Worker& worker, const LayerState& layer,
                  const std::array<LayerState::Term, 2>& averages, const Tensor& factors,
                  const Tensor& inverses, const Damping& damping);

/// v ← (block + γ·I)^power·g, where each has the weight's elements and then the bias's. `block` is
/// the inverses, or for a diagonal the factors.
template <class T>
void precondition(Worker& worker, const LayerState& layer, const Tensor& block,
                  const Damping& damping, T* g, T* v);

}  // namespace talweg::detail
