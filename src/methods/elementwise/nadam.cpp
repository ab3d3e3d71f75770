#include "methods/elementwise/moments.hpp"

namespace talweg::detail {
namespace {

/// NAdam (Dozat 2016, "Incorporating Nesterov Momentum into Adam").
///   μₜ = β₁(1 − ½·0.96^(tψ)),   Π = μ₁⋯μₜ,
///   x ← x − lr·((1−μₜ)/(1−Π)·g + μₜ₊₁/(1−Πμₜ₊₁)·m)/(√v̂ + ε)
template <class T>
struct NAdamRule {
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq"};
  static constexpr const char* scalar_name = "mu_product";
  WeightDecay<T> decay;
  Moments<T> moments;
  T g_weight, m_weight, v_correction, eps;

  static double mu(const Settings& s, double t) {
    return s.real("beta1") * (1 - 0.5 * std::pow(0.96, t * s.real("momentum_decay")));
  }

  static double next_scalar(const Settings& s, double t, double product) {
    return product * mu(s, t);
  }

  NAdamRule() = default;
  NAdamRule(const Settings& s, const Step& step)
      : decay(s, step, s.flag("decoupled_weight_decay")),
        moments(s),
        g_weight(step.lr * (1 - mu(s, step.t)) / (1 - step.scalar)),
        m_weight(step.lr * mu(s, step.t + 1) / (1 - step.scalar * mu(s, step.t + 1))),
        v_correction(1 / bias_correction(s.real("beta2"), step)),
        eps(s.real("eps")) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v) const {
    decay(x, g);
    moments(g, m, v);
    x -= (g_weight * g + m_weight * m) / (sqrt(v * v_correction) + eps);
  }
};

}  // namespace

Method nadam() {
  return {"nadam",
          "Adam with Nesterov's momentum. As `torch.optim.NAdam`.",
          {option::lr(2e-3), option::beta1(), option::beta2(), option::eps(1e-8),
           Option::real("momentum_decay", 4e-3, non_negative, "How fast momentum rises to `beta1`"),
           option::weight_decay(), option::decoupled_weight_decay()},
          elementwise<NAdamRule>};
}

}  // namespace talweg::detail
