#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

/// Lion (Chen et al. 2023, arXiv:2302.06675).
///   x ← x − lr·(sign(β₁m + (1−β₁)g) + λx),   m ← β₂m + (1−β₂)g
template <class T>
struct LionRule {
  static constexpr std::array state_names{"exp_avg"};
  Average<T> blend, average;
  T lr, lambda;

  LionRule() = default;
  LionRule(const Settings& s, const Step& step)
      : blend(s.real("beta1")),
        average(s.real("beta2")),
        lr(step.lr),
        lambda(s.real("weight_decay")) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m) const {
    x -= lr * (sign(blend(m, g)) + lambda * x);
    m = average(m, g);
  }
};

}  // namespace

Method lion() {
  return {
      "lion",
      "The sign of a momentum, with decoupled weight decay. As `optax.lion`.",
      {option::lr(1e-4),
       Option::real("beta1", 0.9, below_one, "The average's weight in the step").also_called("b1"),
       Option::real("beta2", 0.99, below_one, "Decay of the gradient's average").also_called("b2"),
       option::weight_decay(1e-3)},
      elementwise<LionRule>,
      gradient_limit::none};
}

}  // namespace talweg::detail
