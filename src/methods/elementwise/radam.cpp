#include "methods/elementwise/moments.hpp"

namespace talweg::detail {
namespace {

struct RAdamOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1e-3));
  double beta1 = declare(option::beta1());
  double beta2 = declare(option::beta2());
  double eps = declare(option::eps(1e-8));
  double weight_decay = declare(option::weight_decay());
  bool decoupled_weight_decay = declare(option::decoupled_weight_decay());
};

/// RAdam (Liu et al. 2020, arXiv:1908.03265).
///   ρ∞ = 2/(1−β₂) − 1,   ρ = ρ∞ − 2tβ₂ᵗ/(1−β₂ᵗ),   r² = (ρ−4)(ρ−2)ρ∞/((ρ∞−4)(ρ∞−2)ρ),
///   x ← x − lr·m̂·r·√(1−β₂ᵗ)/(√v + ε) once ρ > 5, and x ← x − lr·m̂ before
template <class T>
struct RAdamRule {
  using Options = RAdamOptions;
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq"};
  WeightDecay<T> decay;
  Moments<T> moments;
  T step_size, eps;
  bool rectified;

  RAdamRule() = default;
  RAdamRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step, options.decoupled_weight_decay),
        moments(options.beta1, options.beta2),
        eps(options.eps) {
    const double beta2 = options.beta2;
    const double correction = bias_correction(beta2, step);
    const double limit = 2 / (1 - beta2) - 1;
    const double rho = limit - 2 * step.t * std::pow(beta2, step.t) / correction;
    rectified = rho > 5;
    const double r2 =
        rectified ? correction * (rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho)
                  : 1;
    step_size = static_cast<T>(step.lr * std::sqrt(r2) / bias_correction(options.beta1, step));
  }

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v) const {
    decay(x, g);
    moments(g, m, v);
    x -= step_size * (m / (rectified ? sqrt(v) + eps : T(1)));
  }
};

}  // namespace

Method radam() {
  return {"radam", "Adam with a rectified variance. As `torch.optim.RAdam`.",
          table_of<RAdamOptions>(), elementwise<RAdamRule>};
}

}  // namespace talweg::detail
