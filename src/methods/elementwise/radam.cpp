#include "methods/elementwise/moments.hpp"

namespace talweg::detail {
namespace {

/// RAdam (Liu et al. 2020, arXiv:1908.03265).
///   ρ∞ = 2/(1−β₂) − 1,   ρ = ρ∞ − 2tβ₂ᵗ/(1−β₂ᵗ),   r² = (ρ−4)(ρ−2)ρ∞/((ρ∞−4)(ρ∞−2)ρ),
///   x ← x − lr·m̂·r·√(1−β₂ᵗ)/(√v + ε) once ρ > 5, and x ← x − lr·m̂ before
template <class T>
struct RAdamRule {
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq"};
  WeightDecay<T> decay;
  Moments<T> moments;
  T step_size, eps;
  bool rectified;

  RAdamRule() = default;
  RAdamRule(const Settings& s, const Step& step)
      : decay(s, step, s.flag("decoupled_weight_decay")), moments(s), eps(s.real("eps")) {
    const double beta2 = s.real("beta2");
    const double correction = bias_correction(beta2, step);
    const double limit = 2 / (1 - beta2) - 1;
    const double rho = limit - 2 * step.t * std::pow(beta2, step.t) / correction;
    rectified = rho > 5;
    const double r2 =
        rectified ? correction * (rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho)
                  : 1;
    step_size = static_cast<T>(step.lr * std::sqrt(r2) / bias_correction(s.real("beta1"), step));
  }

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v) const {
    decay(x, g);
    moments(g, m, v);
    x -= step_size * (m / (rectified ? sqrt(v) + eps : T(1)));
  }
};

}  // namespace

Method radam() {
  return {"radam",
          "Adam with a rectified variance. As `torch.optim.RAdam`.",
          {option::lr(1e-3), option::beta1(), option::beta2(), option::eps(1e-8),
           option::weight_decay(), option::decoupled_weight_decay()},
          elementwise<RAdamRule>};
}

}  // namespace talweg::detail
