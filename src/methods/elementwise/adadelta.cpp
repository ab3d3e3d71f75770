#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

/// Adadelta (Zeiler 2012, arXiv:1212.5701).
///   v ← ρv + (1−ρ)g²,   Δ = g·√((u+ε)/(v+ε)),   u ← ρu + (1−ρ)Δ²,   x ← x − lr·Δ
template <class T>
struct AdadeltaRule {
  static constexpr std::array state_names{"square_avg", "acc_delta"};
  WeightDecay<T> decay;
  Average<T> average;
  T lr, eps;

  AdadeltaRule() = default;
  AdadeltaRule(const Settings& s, const Step& step)
      : decay(s, step), average(s.real("rho")), lr(step.lr), eps(s.real("eps")) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& v, T& u) const {
    decay(x, g);
    v = average.of_square(v, g);
    const T delta = g * sqrt((u + eps) / (v + eps));
    u = average.of_square(u, delta);
    x -= lr * delta;
  }
};

}  // namespace

Method adadelta() {
  return {"adadelta",
          "Adadelta. As `torch.optim.Adadelta`.",
          {option::lr(1), Option::real("rho", 0.9, zero_to_one, "Decay of both averages"),
           option::eps(1e-6), option::weight_decay()},
          elementwise<AdadeltaRule>};
}

}  // namespace talweg::detail
