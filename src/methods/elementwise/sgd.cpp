#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

/// Gradient descent: x ← x − lr·g
template <class T>
struct SgdRule {
  static constexpr std::array<const char*, 0> state_names{};
  WeightDecay<T> decay;
  T lr;

  SgdRule() = default;
  SgdRule(const Settings& s, const Step& step) : decay(s, step), lr(step.lr) {}

  KOKKOS_FUNCTION void operator()(T& x, T g) const {
    decay(x, g);
    x -= lr * g;
  }
};

/// With momentum (Sutskever et al. 2013), in PyTorch's form. The first step is not dampened.
///   b ← μb + (1−τ)g,   x ← x − lr·b,   or with Nesterov's look-ahead x ← x − lr·(g + μb)
template <class T>
struct MomentumRule {
  static constexpr std::array state_names{"momentum_buffer"};
  WeightDecay<T> decay;
  T lr, mu, undampened;
  bool nesterov;

  MomentumRule() = default;
  MomentumRule(const Settings& s, const Step& step)
      : decay(s, step),
        lr(step.lr),
        mu(s.real("momentum")),
        undampened(step.t == 1 ? 1 : 1 - s.real("dampening")),
        nesterov(s.flag("nesterov")) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& b) const {
    decay(x, g);
    b = mu * b + undampened * g;
    x -= lr * (nesterov ? g + mu * b : b);
  }
};

const Variant& select(const Settings& s) {
  if (s.flag("nesterov") && (s.real("momentum") == 0 || s.real("dampening") != 0)) {
    fail(ErrorCode::invalid_option, "option \"nesterov\" needs momentum > 0 and dampening=0");
  }
  return s.real("momentum") > 0 ? elementwise<MomentumRule>(s) : elementwise<SgdRule>(s);
}

}  // namespace

Method sgd() {
  return {"sgd",
          "Gradient descent, with optional momentum. As `torch.optim.SGD`.",
          {option::lr(1e-3), option::momentum(),
           Option::real("dampening", 0, zero_to_one, "The part of the gradient kept from momentum"),
           option::nesterov(), option::weight_decay()},
          select,
          gradient_limit::none};
}

}  // namespace talweg::detail
