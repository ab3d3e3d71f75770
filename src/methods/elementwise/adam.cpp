#include "methods/elementwise/moments.hpp"

namespace talweg::detail {
namespace {

/// Adam (Kingma and Ba 2015, arXiv:1412.6980), and AdamW (Loshchilov and Hutter 2019,
/// arXiv:1711.05101), which decouples the weight decay.
///   x ← x − lr·m̂/(√v̂ + ε),   with m̂ = m/(1−β₁ᵗ) and v̂ = v/(1−β₂ᵗ)
template <class T>
struct AdamRule {
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq"};
  WeightDecay<T> decay;
  Moments<T> moments;
  T step_size, eps;

  AdamRule() = default;

  // Multiplying through by √(1−β₂ᵗ) leaves one root and one division per element.
  AdamRule(const Settings& s, const Step& step)
      : decay(s, step, s.choice("method") == "adamw" || s.flag("decoupled_weight_decay")),
        moments(s) {
    const double root = std::sqrt(bias_correction(s.real("beta2"), step));
    step_size = static_cast<T>(step.lr * root / bias_correction(s.real("beta1"), step));
    eps = std::max(static_cast<T>(s.real("eps") * root), std::numeric_limits<T>::min());
  }

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v) const {
    decay(x, g);
    moments(g, m, v);
    x -= step_size * (m / (sqrt(v) + eps));
  }
};

/// AMSGrad (Reddi et al. 2018, arXiv:1904.09237): Adam with the largest v so far.
template <class T>
struct AmsGradRule : AdamRule<T> {
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
  using AdamRule<T>::AdamRule;

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v, T& v_max) const {
    this->decay(x, g);
    this->moments(g, m, v);
    v_max = at_least(v, v_max);
    x -= this->step_size * (m / (sqrt(v_max) + this->eps));
  }
};

const Variant& select(const Settings& s) {
  return s.flag("amsgrad") ? elementwise<AmsGradRule>(s) : elementwise<AdamRule>(s);
}

OptionTable adam_options(double weight_decay) {
  return {
      option::lr(1e-3),
      option::beta1(),
      option::beta2(),
      option::eps(1e-8),
      option::weight_decay(weight_decay),
      Option::flag("amsgrad", false, "Divide by the largest second moment so far").structural()};
}

}  // namespace

Method adam() {
  OptionTable options = adam_options(0);
  options.push_back(option::decoupled_weight_decay());
  return {"adam", "Adam. As `torch.optim.Adam`.", options, select};
}

Method adamw() {
  return {"adamw", "Adam with decoupled weight decay. As `torch.optim.AdamW`.", adam_options(1e-2),
          select};
}

}  // namespace talweg::detail
