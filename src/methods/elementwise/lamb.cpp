#include "methods/elementwise/moments.hpp"

namespace talweg::detail {
namespace {

/// LAMB (You et al. 2020, arXiv:1904.00962), in Optax's form.
///   u = m̂/(√(v̂ + ε₀) + ε) + λx,   x ← x − lr·‖x‖/‖u‖·u
template <class T>
struct LambRule {
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq"};
  Moments<T> moments;
  T step_size, m_correction, v_correction, eps, eps_root, lambda;

  LambRule() = default;
  LambRule(const Settings& s, const Step& step)
      : moments(s),
        step_size(step.lr),
        m_correction(1 / bias_correction(s.real("beta1"), step)),
        v_correction(1 / bias_correction(s.real("beta2"), step)),
        eps(s.real("eps")),
        eps_root(s.real("eps_root")),
        lambda(s.real("weight_decay")) {}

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

const Variant& select(const Settings& s) {
  if (s.real("eps") == 0 && s.real("eps_root") == 0) {
    fail(ErrorCode::invalid_option, "option \"eps\" or \"eps_root\" must be above 0");
  }
  return elementwise<LambRule>(s);
}

}  // namespace

Method lamb() {
  return {"lamb",
          "Adam with a step relative to each tensor's norm. As `optax.lamb`.",
          {option::lr(1e-3), option::beta1().also_called("b1"), option::beta2().also_called("b2"),
           Option::real("eps", 1e-6, non_negative, "Added to the denominator"),
           Option::real("eps_root", 0, non_negative, "Added under its square root"),
           option::weight_decay()},
          select};
}

}  // namespace talweg::detail
