#include "methods/elementwise/rule.hpp"

namespace talweg::detail {
namespace {

struct RpropOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(Option::real(
      "lr", 1e-2, non_negative, "The first step size; schedules and later changes have no effect"));
  double eta_minus = declare(
      Option::real("eta_minus", 0.5, {0, 1, false, false}, "Shrinks a step at a change of sign"));
  double eta_plus = declare(
      Option::real("eta_plus", 1.2, {1, Range::unbounded, false}, "Grows a step otherwise"));
  double step_min = declare(Option::real("step_min", 1e-6, non_negative, "The smallest step"));
  double step_max = declare(Option::real("step_max", 50, positive, "The largest step"));
};

/// Rprop (Riedmiller and Braun 1993), without backtracking. Each entry has a step size Δ, which
/// grows by η₊ while its gradient keeps its sign. At a change of sign, Δ shrinks by η₋ and the
/// entry does not move in that step.
///   x ← x − sign(g)·Δ
template <class T>
struct RpropRule {
  using Options = RpropOptions;
  static constexpr std::array state_names{"prev", "step_size"};
  T start, eta_minus, eta_plus, step_min, step_max;

  RpropRule() = default;
  RpropRule(const Options& options, const Step& step)
      : start(step.t == 1 ? options.lr : 0),
        eta_minus(options.eta_minus),
        eta_plus(options.eta_plus),
        step_min(options.step_min),
        step_max(options.step_max) {}

  KOKKOS_FUNCTION void operator()(T& x, T g, T& previous, T& delta) const {
    const T agreement = g * previous;
    const T growth = agreement > 0 ? eta_plus : T(1);
    delta = clamp((delta + start) * (agreement < 0 ? eta_minus : growth), step_min, step_max);
    previous = agreement < 0 ? T(0) : g;
    x -= sign(previous) * delta;
  }
};

const Variant& select_rprop(const Recipe& recipe) {
  const auto& options = recipe.options<RpropOptions>();
  if (options.step_min > options.step_max) {
    fail(ErrorCode::invalid_option, "option \"step_min\" is ", options.step_min,
         "; it must not exceed \"step_max\", which is ", options.step_max);
  }
  return elementwise<RpropRule>(recipe);
}

}  // namespace

Method rprop() {
  return {"rprop", "Resilient backpropagation, for full batches. As `torch.optim.Rprop`.",
          table_of<RpropOptions>(), select_rprop, gradient_limit::none};
}

}  // namespace talweg::detail
