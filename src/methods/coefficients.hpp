#pragma once

// Arithmetic that the families of methods share.

#include <cmath>

#include "methods/recipe.hpp"

namespace talweg::detail {

/// 1 − βᵗ, the total weight of the t terms in a moving average that started at zero.
inline double gathered_weight(double beta, double t) { return 1 - std::pow(beta, t); }

/// The weight of a new term in a moving average. With β = 1 the average is a plain sum.
inline double newest_weight(double beta) { return beta == 1 ? 1 : 1 - beta; }

/// Weight decay is either a term of the gradient (L2) or a shrinking of x (decoupled). The
/// coefficient of the other form is 0.
struct Decay {
  double l2, shrinking;

  Decay(double weight_decay, bool decoupled)
      : l2(decoupled ? 0 : weight_decay), shrinking(decoupled ? weight_decay : 0) {}

  explicit Decay(const SharedOptions& options)
      : Decay(options.weight_decay, options.decoupled_weight_decay) {}
};

}  // namespace talweg::detail
