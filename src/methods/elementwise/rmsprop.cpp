#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

struct RmsPropOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1e-2));
  double alpha = declare(Option::real("alpha", 0.99, zero_to_one, "Decay of the averages"));
  double eps = declare(option::eps(1e-8));
  double momentum = declare(option::momentum());
  bool centered =
      declare(Option::flag("centered", false, "Divide by the standard deviation").structural());
  double weight_decay = declare(option::weight_decay());
};

/// RMSprop (Tieleman and Hinton 2012), centered as in Graves 2013, arXiv:1308.0850.
///   v ← αv + (1−α)g²,   d = g/(√v + ε),   x ← x − lr·d
/// Centering keeps a ← αa + (1−α)g, and divides by √(v − a²). Momentum steps along b ← μb + d.
template <class T>
struct RmsPropRule {
  using Options = RmsPropOptions;
  static constexpr std::array state_names{"square_avg"};
  WeightDecay<T> decay;
  Average<T> average;
  T lr, mu, eps;
  T largest = std::numeric_limits<T>::max();

  RmsPropRule() = default;
  RmsPropRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step),
        average(options.alpha),
        lr(step.lr),
        mu(options.momentum),
        eps(options.eps) {}

  KOKKOS_FUNCTION T normalized(T& x, T g, T& v) const {
    decay(x, g);
    v = average.of_square(v, g);
    return g / (sqrt(v) + eps);
  }

  KOKKOS_FUNCTION T normalized(T& x, T g, T& v, T& a) const {
    decay(x, g);
    v = average.of_square(v, g);
    a = average(a, g);
    // The clamps keep the variance v − a² from going below zero by rounding under a steady
    // gradient, and from becoming Inf − Inf under a huge gradient.
    return g / (sqrt(v - at_most(a * a, at_most(v, largest))) + eps);
  }

  template <class... Averages>
  KOKKOS_FUNCTION void operator()(T& x, T g, Averages&... averages) const {
    const T d = normalized(x, g, averages...);
    x -= lr * d;
  }
};

template <class T>
struct RmsPropMomentumRule : RmsPropRule<T> {
  static constexpr std::array state_names{"momentum_buffer", "square_avg"};
  using RmsPropRule<T>::RmsPropRule;

  template <class... Averages>
  KOKKOS_FUNCTION void operator()(T& x, T g, T& b, Averages&... averages) const {
    b = this->mu * b + this->normalized(x, g, averages...);
    x -= this->lr * b;
  }
};

template <class T>
struct CenteredRule : RmsPropRule<T> {
  static constexpr std::array state_names{"square_avg", "grad_avg"};
  using RmsPropRule<T>::RmsPropRule;
};

template <class T>
struct CenteredMomentumRule : RmsPropMomentumRule<T> {
  static constexpr std::array state_names{"momentum_buffer", "square_avg", "grad_avg"};
  using RmsPropMomentumRule<T>::RmsPropMomentumRule;
};

const Variant& select_rmsprop(const Recipe& recipe) {
  const auto& options = recipe.options<RmsPropOptions>();
  if (options.momentum > 0) {
    return options.centered ? elementwise<CenteredMomentumRule>(recipe)
                            : elementwise<RmsPropMomentumRule>(recipe);
  }
  return options.centered ? elementwise<CenteredRule>(recipe) : elementwise<RmsPropRule>(recipe);
}

}  // namespace

Method rmsprop() {
  return {"rmsprop", "RMSprop. As `torch.optim.RMSprop`.", table_of<RmsPropOptions>(),
          select_rmsprop};
}

}  // namespace talweg::detail
