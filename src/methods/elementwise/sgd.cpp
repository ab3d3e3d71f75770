#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

struct SgdOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1e-3));
  double momentum = declare(option::momentum());
  double dampening = declare(
      Option::real("dampening", 0, zero_to_one, "The part of the gradient kept from momentum"));
  bool nesterov = declare(option::nesterov());
  double weight_decay = declare(option::weight_decay());
};

/// Gradient descent: x ← x − lr·g
template <class T>
struct SgdRule {
  using Options = SgdOptions;
  static constexpr std::array<const char*, 0> state_names{};
  WeightDecay<T> decay;
  T lr;

  SgdRule() = default;
  SgdRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step), lr(step.lr) {}

  KOKKOS_FUNCTION void operator()(T& x, T g) const {
    decay(x, g);
    x -= lr * g;
  }
};

/// With momentum (Sutskever et al. 2013), in PyTorch's form. The first step is not dampened.
///   b ← μb + (1−τ)g,   x ← x − lr·b,   or with Nesterov's look-ahead x ← x − lr·(g + μb)
template <class T>
struct SgdMomentumRule {
  using Options = SgdOptions;
  static constexpr std::array state_names{"momentum_buffer"};
  WeightDecay<T> decay;
  T lr, mu, undampened;
  bool nesterov;

  SgdMomentumRule() = default;
  SgdMomentumRule(const Options& options, const Step& step)
      : decay(options.weight_decay, step),
        lr(step.lr),
        mu(options.momentum),
        undampened(step.t == 1 ? 1 : 1 - options.dampening),
        nesterov(options.nesterov) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& b) const {
    decay(x, g);
    b = mu * b + undampened * g;
    x -= lr * (nesterov ? g + mu * b : b);
  }
};

const Variant& select_sgd(const Recipe& recipe) {
  const auto& options = recipe.options<SgdOptions>();
  if (options.nesterov && (options.momentum == 0 || options.dampening != 0)) {
    fail(ErrorCode::invalid_option, "option \"nesterov\" needs momentum > 0 and dampening=0");
  }
  return options.momentum > 0 ? elementwise<SgdMomentumRule>(recipe) : elementwise<SgdRule>(recipe);
}

}  // namespace

Method sgd() {
  return {"sgd", "Gradient descent, with optional momentum. As `torch.optim.SGD`.",
          table_of<SgdOptions>(), select_sgd, gradient_limit::none};
}

}  // namespace talweg::detail
