#include "methods/matrix/descent.hpp"

#include "algebra/parameter_kernel.hpp"
#include "methods/coefficients.hpp"
#include "methods/matrix/block_stage.hpp"
#include "methods/matrix/family_options.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct Descend {
  using Scalar = T;
  static constexpr int operands = 2;
  T lr, decay, lower, upper;

  Descend() = default;
  Descend(const ParameterStep& parameter, std::int64_t completed)
      : lower(parameter.lower), upper(parameter.upper) {
    lr = static_cast<T>(parameter.recipe->lr_after(completed));
    decay = static_cast<T>(Decay(parameter.recipe->shared).shrinking);
  }

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T d) const { move(x, d + decay * x); }
  KOKKOS_FORCEINLINE_FUNCTION void move(T& x, T d) const { x = clamp(x - lr * d, lower, upper); }
};

/// m ← μm + (1−τ)d, and the step is m, or Nesterov's (1−τ)d + μm.
template <class T>
struct DescendWithMomentum {
  using Scalar = T;
  static constexpr int operands = 3;
  Descend<T> plain;
  T mu, share, of_direction, of_momentum;

  DescendWithMomentum() = default;
  DescendWithMomentum(const ParameterStep& parameter, std::int64_t completed)
      : plain(parameter, completed) {
    const auto& options = parameter.recipe->options<FamilyOptions>();
    mu = static_cast<T>(options.momentum);
    share = static_cast<T>(1 - options.dampening);
    of_direction = options.nesterov ? 1 : 0;
    of_momentum = options.nesterov ? mu : 1;
  }

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T d, T& m) const {
    const T fresh = share * (d + plain.decay * x);
    const T momentum = mu * m + fresh;
    plain.move(x, of_direction * fresh + of_momentum * momentum);
    m = Fading<T>()(momentum, fresh);
  }
};

template <class Op>
class Descent final : public Updater {
 public:
  Descent(const Executor& executor, const Batch& batch, MakeBlockRule make_rule)
      : parameters_(batch.parameters),
        stage_(executor, batch, make_rule),
        kernel_(executor, kernel_label(batch, "update"), parameters_,
                stage_.direction_sweep(batch, false)) {}

  void prepare(const StepContext& context) override { stage_.check(context); }

  void apply(const StepContext& context) override {
    stage_.run(context);
    kernel_.run([&](const ParameterStep& parameter) { return Op(parameter, context.step); });
    for (ParameterStep* parameter : parameters_)
      parameter->progress.updates += parameter->active ? 1 : 0;
  }

  void wait_for_background() override { stage_.wait_for_background(); }
  void follow_gradients() override { stage_.follow_gradients(); }

 private:
  std::vector<ParameterStep*> parameters_;
  BlockStage stage_;
  ParameterKernel<Op> kernel_;
};

}  // namespace

std::unique_ptr<Updater> make_descent(const Executor& executor, const Batch& batch,
                                      MakeBlockRule make_rule) {
  const bool has_momentum = !batch.parameters.front()->recipe->variant->state_names.empty();
  return with_real_type(batch.type, [&](auto zero) -> std::unique_ptr<Updater> {
    using T = decltype(zero);
    if (has_momentum)
      return std::make_unique<Descent<DescendWithMomentum<T>>>(executor, batch, make_rule);
    return std::make_unique<Descent<Descend<T>>>(executor, batch, make_rule);
  });
}

}  // namespace talweg::detail
