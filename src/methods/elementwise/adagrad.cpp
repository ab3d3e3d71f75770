#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

/// Adagrad (Duchi, Hazan and Singer 2011).
///   s ← s + g²,   x ← x − lr/(1 + (t−1)η)·g/(√s + ε)
template <class T>
struct AdagradRule {
  static constexpr std::array state_names{"sum"};
  WeightDecay<T> decay;
  T step_size, start, eps;

  AdagradRule() = default;
  AdagradRule(const Settings& s, const Step& step)
      : decay(s, step),
        step_size(step.lr / (1 + (step.t - 1) * s.real("lr_decay"))),
        start(step.t == 1 ? s.real("initial_accumulator_value") : 0),
        eps(s.real("eps")) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& sum) const {
    decay(x, g);
    sum += start + g * g;
    x -= step_size * (g / (sqrt(sum) + eps));
  }
};

}  // namespace

Method adagrad() {
  return {"adagrad",
          "Adagrad. As `torch.optim.Adagrad`.",
          {option::lr(1e-2),
           Option::real("lr_decay", 0, non_negative, "Growth, per update, of a divisor of `lr`"),
           Option::real("initial_accumulator_value", 0, non_negative,
                        "Where the sum of squares starts"),
           option::eps(1e-10), option::weight_decay()},
          elementwise<AdagradRule>};
}

}  // namespace talweg::detail
