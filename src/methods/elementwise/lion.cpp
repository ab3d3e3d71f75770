#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

struct LionOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1e-4));
  double beta1 = declare(
      Option::real("beta1", 0.9, below_one, "The average's weight in the step").also_called("b1"));
  double beta2 = declare(
      Option::real("beta2", 0.99, below_one, "Decay of the gradient's average").also_called("b2"));
  double weight_decay = declare(option::weight_decay(1e-3));
};

/// Lion (Chen et al. 2023, arXiv:2302.06675).
///   x ← x − lr·(sign(β₁m + (1−β₁)g) + λx),   m ← β₂m + (1−β₂)g
template <class T>
struct LionRule {
  using Options = LionOptions;
  static constexpr std::array state_names{"exp_avg"};
  Average<T> blend, average;
  T lr, lambda;

  LionRule() = default;
  LionRule(const Options& options, const Step& step)
      : blend(options.beta1), average(options.beta2), lr(step.lr), lambda(options.weight_decay) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m) const {
    x -= lr * (sign(blend(m, g)) + lambda * x);
    m = average(m, g);
  }
};

}  // namespace

Method lion() {
  return {"lion", "The sign of a momentum, with decoupled weight decay. As `optax.lion`.",
          table_of<LionOptions>(), elementwise<LionRule>, gradient_limit::none};
}

}  // namespace talweg::detail
