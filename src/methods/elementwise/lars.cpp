#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

struct LarsOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1));
  double momentum = declare(Option::real("momentum", 0.9, non_negative, "Momentum"));
  bool nesterov = declare(option::nesterov());
  double trust_coefficient = declare(
      Option::real("trust_coefficient", 1e-3, positive, "The step, as a fraction of the norm"));
  bool trust_ratio =
      declare(Option::flag("trust_ratio", true, "Scale by the norms; often turned off for biases"));
  double norm_eps = declare(Option::real("eps", 0, non_negative, "Added to the update's norm"));
  double weight_decay = declare(option::weight_decay());
};

/// LARS (You, Gitman and Ginsburg 2017, arXiv:1708.03888), in Optax's form.
///   u = g + λx,   d = lr·η‖x‖/(‖u‖ + ε)·u,   b ← μb + d,   x ← x − b,   or x − (d + μb)
template <class T>
struct LarsRule {
  using Options = LarsOptions;
  static constexpr std::array state_names{"momentum_buffer"};
  double coefficient, eps;
  T step_size, lambda, mu;
  bool nesterov, layerwise;

  LarsRule() = default;
  LarsRule(const Options& options, const Step& step)
      : coefficient(options.trust_coefficient),
        eps(options.norm_eps),
        step_size(step.lr),
        lambda(options.weight_decay),
        mu(options.momentum),
        nesterov(options.nesterov),
        layerwise(options.trust_ratio) {}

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
  return {"lars",
          "Momentum with a step relative to each tensor's norm. As `optax.lars`.",
          table_of<LarsOptions>(),
          elementwise<LarsRule>,
          // LARS squares the gradient only in its norms, which are computed in double.
          {gradient_limit::none.in_float, gradient_limit::squares.in_double}};
}

}  // namespace talweg::detail
