#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

/// LARS (You, Gitman and Ginsburg 2017, arXiv:1708.03888), in Optax's form.
///   u = g + λx,   d = lr·η‖x‖/(‖u‖ + ε)·u,   b ← μb + d,   x ← x − b,   or x − (d + μb)
template <class T>
struct LarsRule {
  static constexpr std::array state_names{"momentum_buffer"};
  double coefficient, eps;
  T step_size, lambda, mu;
  bool nesterov, layerwise;

  LarsRule() = default;
  LarsRule(const Settings& s, const Step& step)
      : coefficient(s.real("trust_coefficient")),
        eps(s.real("eps")),
        step_size(step.lr),
        lambda(s.real("weight_decay")),
        mu(s.real("momentum")),
        nesterov(s.flag("nesterov")),
        layerwise(s.flag("trust_ratio")) {}

  KOKKOS_FUNCTION T direction(T x, T g, T) const { return g + lambda * x; }

  void trust(double x_norm, double u_norm) {
    if (layerwise) step_size = scaled(step_size, trust_ratio(x_norm, u_norm, coefficient, eps));
  }

  KOKKOS_FUNCTION void operator()(T& x, T g, T& b) const {
    const T d = step_size * direction(x, g, b);
    b = mu * b + d;
    x -= nesterov ? d + mu * b : b;
  }
};

}  // namespace

Method lars() {
  return {
      "lars",
      "Momentum with a step relative to each tensor's norm. As `optax.lars`.",
      {option::lr(1), Option::real("momentum", 0.9, non_negative, "Momentum"), option::nesterov(),
       Option::real("trust_coefficient", 1e-3, positive, "The step, as a fraction of the norm"),
       Option::flag("trust_ratio", true, "Scale by the norms; often turned off for biases"),
       Option::real("eps", 0, non_negative, "Added to the update's norm"), option::weight_decay()},
      elementwise<LarsRule>,
      // Only its norms square the gradient, and they do so in double.
      {gradient_limit::none.in_float, gradient_limit::squares.in_double}};
}

}  // namespace talweg::detail
