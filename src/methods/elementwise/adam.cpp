#include "methods/elementwise/moments.hpp"

namespace talweg::detail {
namespace {

/// The options of Adam and AdamW, which differ in their default weight decay and how they apply it.
struct AdamFamilyOptions : OptionStruct {
  AdamFamilyOptions(const Settings* settings, OptionTable* table, double usual_decay)
      : OptionStruct(settings, table), weight_decay(declare(option::weight_decay(usual_decay))) {}

  double lr = declare(option::lr(1e-3));
  double beta1 = declare(option::beta1());
  double beta2 = declare(option::beta2());
  double eps = declare(option::eps(1e-8));
  double weight_decay;
  bool amsgrad = declare(
      Option::flag("amsgrad", false, "Divide by the largest second moment so far").structural());
  bool decoupled_weight_decay = true;
};

struct AdamOptions : AdamFamilyOptions {
  explicit AdamOptions(const Settings* settings, OptionTable* table = nullptr)
      : AdamFamilyOptions(settings, table, 0) {
    decoupled_weight_decay = declare(option::decoupled_weight_decay());
  }
};

struct AdamWOptions : AdamFamilyOptions {
  explicit AdamWOptions(const Settings* settings, OptionTable* table = nullptr)
      : AdamFamilyOptions(settings, table, 1e-2) {}
};

/// Adam (Kingma and Ba 2015, arXiv:1412.6980), and AdamW (Loshchilov and Hutter 2019,
/// arXiv:1711.05101), which decouples the weight decay.
///   x ← x − lr·m̂/(√v̂ + ε),   with m̂ = m/(1−β₁ᵗ) and v̂ = v/(1−β₂ᵗ)
template <class T>
struct AdamRule {
  using Options = AdamFamilyOptions;
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq"};
  WeightDecay<T> decay;
  Moments<T> moments;
  T step_size, eps;

  AdamRule() = default;

  // Multiplying through by √(1−β₂ᵗ) leaves one root and one division per element.
  AdamRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step, options.decoupled_weight_decay),
        moments(options.beta1, options.beta2) {
    const double root = std::sqrt(bias_correction(options.beta2, step));
    step_size = static_cast<T>(step.lr * root / bias_correction(options.beta1, step));
    eps = std::max(static_cast<T>(options.eps * root), std::numeric_limits<T>::min());
  }

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v) const {
    decay(x, g);
    moments(g, m, v);
    x -= step_size * (m / (sqrt(v) + eps));
  }
};

/// AMSGrad (Reddi et al. 2018, arXiv:1904.09237): Adam with the largest v so far.
template <class T>
struct AmsGradRule : AdamRule<T> {
  static constexpr std::array state_names{"exp_avg", "exp_avg_sq", "max_exp_avg_sq"};
  using AdamRule<T>::AdamRule;

  KOKKOS_FUNCTION void operator()(T& x, T g, T& m, T& v, T& v_max) const {
    this->decay(x, g);
    this->moments(g, m, v);
    v_max = at_least(v, v_max);
    x -= this->step_size * (m / (sqrt(v_max) + this->eps));
  }
};

const Variant& select_adam(const Recipe& recipe) {
  return recipe.options<AdamFamilyOptions>().amsgrad ? elementwise<AmsGradRule>(recipe)
                                                     : elementwise<AdamRule>(recipe);
}

}  // namespace

Method adam() {
  return {"adam", "Adam. As `torch.optim.Adam`.", table_of<AdamOptions>(), select_adam};
}

Method adamw() {
  return {"adamw", "Adam with decoupled weight decay. As `torch.optim.AdamW`.",
          table_of<AdamWOptions>(), select_adam};
}

}  // namespace talweg::detail
