#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

struct AdadeltaOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1));
  double rho = declare(Option::real("rho", 0.9, zero_to_one, "Decay of both averages"));
  double eps = declare(option::eps(1e-6));
  double weight_decay = declare(option::weight_decay());
};

/// Adadelta (Zeiler 2012, arXiv:1212.5701).
///   v ← ρv + (1−ρ)g²,   Δ = g·√((u+ε)/(v+ε)),   u ← ρu + (1−ρ)Δ²,   x ← x − lr·Δ
template <class T>
struct AdadeltaRule {
  using Options = AdadeltaOptions;
  static constexpr std::array state_names{"square_avg", "acc_delta"};
  WeightDecay<T> decay;
  Average<T> average;
  T lr, eps;

  AdadeltaRule() = default;
  AdadeltaRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step), average(options.rho), lr(step.lr), eps(options.eps) {}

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
  return {"adadelta", "Adadelta. As `torch.optim.Adadelta`.", table_of<AdadeltaOptions>(),
          elementwise<AdadeltaRule>};
}

}  // namespace talweg::detail
