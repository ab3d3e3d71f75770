#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

struct AdagradOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1e-2));
  double lr_decay = declare(
      Option::real("lr_decay", 0, non_negative, "Growth, per update, of a divisor of `lr`"));
  double initial_accumulator_value = declare(Option::real(
      "initial_accumulator_value", 0, non_negative, "Where the sum of squares starts"));
  double eps = declare(option::eps(1e-10));
  double weight_decay = declare(option::weight_decay());
};

/// Adagrad (Duchi, Hazan and Singer 2011).
///   s ← s + g²,   x ← x − lr/(1 + (t−1)η)·g/(√s + ε)
template <class T>
struct AdagradRule {
  using Options = AdagradOptions;
  static constexpr std::array state_names{"sum"};
  WeightDecay<T> decay;
  T step_size, start, eps;

  AdagradRule() = default;
  AdagradRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step),
        step_size(step.lr / (1 + (step.t - 1) * options.lr_decay)),
        start(step.t == 1 ? options.initial_accumulator_value : 0),
        eps(options.eps) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& sum) const {
    decay(x, g);
    sum += start + g * g;
    x -= step_size * (g / (sqrt(sum) + eps));
  }
};

}  // namespace

Method adagrad() {
  return {"adagrad", "Adagrad. As `torch.optim.Adagrad`.", table_of<AdagradOptions>(),
          elementwise<AdagradRule>};
}

}  // namespace talweg::detail
