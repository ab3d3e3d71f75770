#include "methods/elementwise/moments.hpp"

namespace talweg::detail {
namespace {

struct LambOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1e-3));
  double beta1 = declare(option::beta1().also_called("b1"));
  double beta2 = declare(option::beta2().also_called("b2"));
  double eps = declare(Option::real("eps", 1e-6, non_negative, "Added to the denominator"));
  double eps_root =
      declare(Option::real("eps_root", 0, non_negative, "Added under its square root"));
  double weight_decay = declare(option::weight_decay());
};

/// LAMB (You et al. 2020, arXiv:1904.00962), in Optax's form.
///   u = m̂/(√(v̂ + ε₀) + ε) + λx,   x ← x − lr·‖x‖/‖u‖·u
template <class T>
struct LambRule {
  using Options = LambOptions;
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq"};
  Moments<T> moments;
  T step_size, m_correction, v_correction, eps, eps_root, lambda;

  LambRule() = default;
  LambRule(const Options& options, const Step& step)
      : moments(options.beta1, options.beta2),
        step_size(step.lr),
        m_correction(1 / bias_correction(options.beta1, step)),
        v_correction(1 / bias_correction(options.beta2, step)),
        eps(options.eps),
        eps_root(options.eps_root),
        lambda(options.weight_decay) {}

  KOKKOS_FUNCTION T direction(T x, T g, T& m, T& v) const {
    moments(g, m, v);
    return m * m_correction / (sqrt(v * v_correction + eps_root) + eps) + lambda * x;
  }

  void trust(double x_norm, double u_norm) {
    step_size = scaled(step_size, trust_ratio(x_norm, u_norm));
  }

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v) const {
    x -= step_size * direction(x, g, m, v);
  }
};

const Variant& select_lamb(const Recipe& recipe) {
  const auto& options = recipe.options<LambOptions>();
  if (options.eps == 0 && options.eps_root == 0) {
    fail(ErrorCode::invalid_option, "option \"eps\" or \"eps_root\" must be above 0");
  }
  return elementwise<LambRule>(recipe);
}

}  // namespace

Method lamb() {
  return {"lamb", "Adam with a step relative to each tensor's norm. As `optax.lamb`.",
          table_of<LambOptions>(), select_lamb};
}

}  // namespace talweg::detail
