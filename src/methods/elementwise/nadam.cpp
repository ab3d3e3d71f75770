#include "methods/elementwise/moments.hpp"

namespace talweg::detail {
namespace {

struct NAdamOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(2e-3));
  double beta1 = declare(option::beta1());
  double beta2 = declare(option::beta2());
  double eps = declare(option::eps(1e-8));
  double momentum_decay = declare(
      Option::real("momentum_decay", 4e-3, non_negative, "How fast momentum rises to `beta1`"));
  double weight_decay = declare(option::weight_decay());
  bool decoupled_weight_decay = declare(option::decoupled_weight_decay());
};

/// NAdam (Dozat 2016, "Incorporating Nesterov Momentum into Adam").
///   μₜ = β₁(1 − ½·0.96^(tψ)),   Π = μ₁⋯μₜ,
///   x ← x − lr·((1−μₜ)/(1−Π)·g + μₜ₊₁/(1−Πμₜ₊₁)·m)/(√v̂ + ε)
template <class T>
struct NAdamRule {
  using Options = NAdamOptions;
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq"};
  static constexpr const char* scalar_name = "mu_product";
  WeightDecay<T> decay;
  Moments<T> moments;
  T g_weight, m_weight, v_correction, eps;

  static double mu(const Options& options, double t) {
    return options.beta1 * (1 - 0.5 * std::pow(0.96, t * options.momentum_decay));
  }

  static double next_scalar(const Options& options, double t, double product) {
    return product * mu(options, t);
  }

  NAdamRule() = default;
  NAdamRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step, options.decoupled_weight_decay),
        moments(options.beta1, options.beta2),
        g_weight(step.lr * (1 - mu(options, step.t)) / (1 - step.scalar)),
        m_weight(step.lr * mu(options, step.t + 1) / (1 - step.scalar * mu(options, step.t + 1))),
        v_correction(1 / bias_correction(options.beta2, step)),
        eps(options.eps) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v) const {
    decay(x, g);
    moments(g, m, v);
    x -= (g_weight * g + m_weight * m) / (sqrt(v * v_correction) + eps);
  }
};

}  // namespace

Method nadam() {
  return {"nadam", "Adam with Nesterov's momentum. As `torch.optim.NAdam`.",
          table_of<NAdamOptions>(), elementwise<NAdamRule>};
}

}  // namespace talweg::detail
