#include "methods/matrix/descent.hpp"

#include "kernels/for_each.hpp"
#include "methods/gradient_filter.hpp"
#include "methods/matrix/block_stage.hpp"
#include "methods/schedule.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct Descend {
  using Scalar = T;
  static constexpr int operands = 2;
  T lr, decay, lower, upper;

  Descend() = default;
  Descend(const Turn& turn, std::int64_t completed) : lower(turn.lower), upper(turn.upper) {
    const Settings& s = turn.recipe->settings;
    const Settings::Entry* decoupled = s.find("decoupled_weight_decay");
    lr = static_cast<T>(scheduled_lr(s, completed));
    decay = decoupled == nullptr || decoupled->value != 0 ? s.real("weight_decay") : 0;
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
  DescendWithMomentum(const Turn& turn, std::int64_t completed) : plain(turn, completed) {
    const Settings& s = turn.recipe->settings;
    mu = static_cast<T>(s.real("momentum"));
    share = static_cast<T>(1 - s.real("dampening"));
    of_direction = s.flag("nesterov") ? 1 : 0;
    of_momentum = s.flag("nesterov") ? mu : 1;
  }

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T d, T& m) const {
    const T fresh = share * (d + plain.decay * x);
    const T momentum = mu * m + fresh;
    plain.move(x, of_direction * fresh + of_momentum * momentum);
    m = momentum;
  }
};

template <class Op>
class Descent final : public Updater {
 public:
  Descent(const Executor& executor, const Batch& batch, MakeBlockRule make_rule)
      : executor_(executor),
        turns_(batch.turns),
        label_(kernel_label(batch, "update")),
        stage_(executor, batch, make_rule),
        sweep_(stage_.direction_sweep(batch, false)),
        operations_(executor, length(turns_)) {}

  void prepare(const StepContext& context) override { stage_.check(context); }

  void apply(const StepContext& context) override {
    stage_.run(context);
    fill_by_turn(operations_, turns_, [&](const Turn& turn) { return Op(turn, context.step); });
    for_each(executor_, label_, sweep_, operations_);
    for (Turn* turn : turns_) turn->progress.step += turn->active ? 1 : 0;
  }

  void settle() override { stage_.settle(); }

 private:
  const Executor& executor_;
  std::vector<Turn*> turns_;
  std::string label_;
  BlockStage stage_;
  Sweep sweep_;
  Operations<Op> operations_;
};

}  // namespace

std::unique_ptr<Updater> make_descent(const Executor& executor, const Batch& batch,
                                      MakeBlockRule make_rule) {
  const bool has_momentum = !batch.turns.front()->recipe->variant->state_names.empty();
  return with_real_type(batch.type, [&](auto zero) -> std::unique_ptr<Updater> {
    using T = decltype(zero);
    if (has_momentum)
      return std::make_unique<Descent<DescendWithMomentum<T>>>(executor, batch, make_rule);
    return std::make_unique<Descent<Descend<T>>>(executor, batch, make_rule);
  });
}

}  // namespace talweg::detail
