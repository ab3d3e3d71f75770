#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

struct AdamaxOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(2e-3));
  double beta1 = declare(option::beta1());
  double beta2 = declare(option::beta2());
  double eps = declare(option::eps(1e-8));
  double weight_decay = declare(option::weight_decay());
};

/// Adamax (Kingma and Ba 2015, arXiv:1412.6980, section 7).
///   m ← β₁m + (1−β₁)g,   u ← max(β₂u, |g| + ε),   x ← x − lr/(1−β₁ᵗ)·m/u
template <class T>
struct AdamaxRule {
  using Options = AdamaxOptions;
  static constexpr std::array state_names{"exp_avg", "exp_inf"};
  WeightDecay<T> decay;
  Average<T> average;
  T step_size, beta2, eps;

  AdamaxRule() = default;
  AdamaxRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step),
        average(options.beta1),
        step_size(step.lr / bias_correction(options.beta1, step)),
        beta2(options.beta2),
        eps(options.eps) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& u) const {
    decay(x, g);
    m = average(m, g);
    u = at_least(fabs(g) + eps, beta2 * u);
    x -= step_size * (m / u);
  }
};

}  // namespace

Method adamax() {
  return {"adamax", "Adam with the infinity norm. As `torch.optim.Adamax`.",
          table_of<AdamaxOptions>(), elementwise<AdamaxRule>, gradient_limit::none};
}

}  // namespace talweg::detail
