#include "methods/matrix/intake.hpp"

#include "kernels/for_each.hpp"
#include "methods/gradient_filter.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct TakeGradient {
  using Scalar = T;
  static constexpr int operands = 3;

  GradientFilter<T> filter;
  T l2;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& to, T x, T g) const { to = filter(g) + l2 * x; }
};

double l2_decay(const Settings& settings) {
  const Settings::Entry* decoupled = settings.find("decoupled_weight_decay");
  return decoupled != nullptr && decoupled->value == 0 ? settings.real("weight_decay") : 0;
}

template <class T>
struct IntakeOf {
  const Executor& executor;
  std::vector<Turn*> turns;
  std::string label;
  Sweep sweep;
  Operations<TakeGradient<T>> operations;

  void run(const StepContext& context) {
    fill_by_turn(operations, turns, [&](const Turn& turn) {
      return TakeGradient<T>{{turn, context.clip_factor},
                             static_cast<T>(l2_decay(turn.recipe->settings))};
    });
    for_each(executor, label, sweep, operations);
  }
};

}  // namespace

Sweep sweep_with_patches(const Executor& executor, const Batch& batch,
                         const std::function<const std::vector<Patch>&(std::int64_t)>& patches,
                         const std::function<void(std::vector<Tensor>&)>& arrange) {
  Sweep::Builder segments;
  for (const Piece& piece : batch.pieces) {
    if (piece.values.size() == 0) continue;
    for (const Patch& patch : patches(piece.owner)) {
      const Region both = intersect({piece.offset, piece.values.shape}, patch.region);
      if (both.extents.count() == 0) continue;
      const Region in_piece = relative_to(both, piece.offset);
      std::vector<Tensor> operands{slice(piece.values, in_piece),
                                   slice(patch.data, relative_to(both, patch.region.offset)),
                                   slice(piece.gradient, in_piece)};
      for (const Tensor& array : piece.state) operands.push_back(slice(array, in_piece));
      arrange(operands);
      segments.add(piece.owner, operands);
    }
  }
  return {executor, std::move(segments)};
}

Intake make_intake(const Executor& executor, const Batch& batch, const BlockExchange& exchange) {
  Sweep sweep = sweep_with_patches(
      executor, batch, [&](std::int64_t item) -> auto& { return exchange.inputs(item); },
      [](std::vector<Tensor>& operands) {
        operands = {operands[1], operands[0], operands[2]};
      });
  return with_real_type(batch.type, [&](auto zero) -> Intake {
    using Of = IntakeOf<decltype(zero)>;
    const auto intake = std::make_shared<Of>(Of{executor,
                                                batch.turns,
                                                kernel_label(batch, "gather"),
                                                std::move(sweep),
                                                {executor, length(batch.turns)}});
    return [intake](const StepContext& context) { intake->run(context); };
  });
}

}  // namespace talweg::detail
