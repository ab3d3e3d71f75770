#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

/// Adamax (Kingma and Ba 2015, arXiv:1412.6980, section 7).
///   m ← β₁m + (1−β₁)g,   u ← max(β₂u, |g| + ε),   x ← x − lr/(1−β₁ᵗ)·m/u
template <class T>
struct AdamaxRule {
  static constexpr std::array state_names{"exp_avg", "exp_inf"};
  WeightDecay<T> decay;
  Average<T> average;
  T step_size, beta2, eps;

  AdamaxRule() = default;
  AdamaxRule(const Settings& s, const Step& step)
      : decay(s, step),
        average(s.real("beta1")),
        step_size(step.lr / bias_correction(s.real("beta1"), step)),
        beta2(s.real("beta2")),
        eps(s.real("eps")) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& u) const {
    decay(x, g);
    m = average(m, g);
    u = at_least(fabs(g) + eps, beta2 * u);
    x -= step_size * (m / u);
  }
};

}  // namespace

Method adamax() {
  return {"adamax",
          "Adam with the infinity norm. As `torch.optim.Adamax`.",
          {option::lr(2e-3), option::beta1(), option::beta2(), option::eps(1e-8),
           option::weight_decay()},
          elementwise<AdamaxRule>,
          gradient_limit::none};
}

}  // namespace talweg::detail
