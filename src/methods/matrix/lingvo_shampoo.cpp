#include "methods/elementwise/rule.hpp"
#include "methods/matrix/block_stage.hpp"
#include "methods/matrix/factors.hpp"
#include "methods/matrix/grafting.hpp"

// Shampoo as Anil et al. ran it in Lingvo (arXiv:2002.09018). At step t = 0, 1, …:
//   a ← a + g²,   m ← μm + (1−μ)·g/√a,   s ← μs + (1−μ)·(g times each block's roots),
//   x ← x − lr·(w·s·‖m‖/‖s‖ + (1−w)·m),   where w rises from 0 to 1 between steps T and 2T.

namespace talweg::detail {
namespace {

/// The whole method for a tensor that is not preconditioned.
template <class T>
struct DiagonalRule {
  static constexpr std::array state_names{"accumulator", "momentum"};
  Average<T> average;
  T lr, start;

  DiagonalRule() = default;
  DiagonalRule(const Settings& s, const Step& step)
      : average(s.real("momentum")),
        lr(step.lr),
        start(step.t == 1 ? s.real("initial_accumulator_value") : 0) {}

  KOKKOS_FORCEINLINE_FUNCTION void accumulate(T g, T& a, T& m) const {
    a += start + g * g;
    m = average(m, g / sqrt(a + T(1e-30)));
  }

  KOKKOS_FUNCTION void operator()(T& x, T g, T& a, T& m) const {
    accumulate(g, a, m);
    x -= lr * m;
  }
};

template <class T>
struct Blend {
  using Scalar = T;
  static constexpr int operands = 6;
  DiagonalRule<T> diagonal;
  GradientFilter<T> filter;
  T lower, upper;
  double w;
  T of_s = 0, of_m = 1;

  Blend() = default;
  Blend(const ParameterStep& parameter, const StepContext& context)
      : filter(parameter, context.clip_factor), lower(parameter.lower), upper(parameter.upper) {
    const Settings& s = parameter.recipe->settings;
    const auto t = static_cast<double>(parameter.progress.updates);
    const double start = s.real("start_preconditioning_steps");
    diagonal = {s, {t + 1, scheduled_lr(s, context.step), 1}};
    w = start == 0 ? 1 : std::clamp((t - start) / start, 0.0, 1.0);
  }

  void weigh(double m_norm, double s_norm) {
    of_s = scaled(static_cast<T>(w), m_norm / std::max(s_norm, 1e-16));
    of_m = static_cast<T>(1 - w);
  }

  KOKKOS_FORCEINLINE_FUNCTION Roots<T, 2> advance(T d, T g, T& a, T m, T s) const {
    diagonal.accumulate(filter(g), a, m);
    return {{m, diagonal.average(s, d)}};
  }

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T d, T g, T& a, T& m, T& s) const {
    const Roots<T, 2> next = advance(d, g, a, m, s);
    m = next.value[0];
    s = next.value[1];
    x = clamp(x - diagonal.lr * (of_s * next.value[1] + of_m * next.value[0]), lower, upper);
  }
};

/// For ‖m‖ and ‖s‖ as they will be.
template <class T>
struct Measure {
  using Scalar = T;
  static constexpr int operands = Blend<T>::operands;
  static constexpr int sums = 2;
  Blend<T> blend;

  KOKKOS_FORCEINLINE_FUNCTION Roots<T, 2> operator()(T, T d, T g, T a, T m, T s) const {
    return blend.advance(d, g, a, m, s);
  }
};

RefreshSchedule refresh_schedule(const Settings& s) {
  return {0, s.integer("statistics_computation_frequency"), s.integer("precondition_delay")};
}

struct LingvoRule {
  RootRefresh refresh;
  bool accumulates;
  double beta;

  // A root changes only when its statistics do.
  LingvoRule(const Settings& s, std::int64_t t)
      : refresh(refresh_schedule(s).refresh_at(t - 1)),
        accumulates(refresh_schedule(s).starts_at(t - 1)),
        beta(s.real("second_moment_averaging")) {
    refresh.request.method = root_method_of(s);
    refresh.request.eps = s.real("matrix_epsilon");
    refresh.request.exponent = s.real("exponent_multiplier");
    refresh.request.in_double = true;
    refresh.request.heeds_noise = false;
  }
};

template <class T>
void find_direction(Worker& worker, const BlockBatch<T>& blocks, const LingvoRule& rule) {
  if (rule.accumulates) accumulate_factors(worker, blocks, rule.beta, false);
  refresh_roots(worker, blocks, rule.refresh);
  const ScratchPair<T> scratch(worker, blocks);
  set_direction(worker, blocks, transform(worker, blocks, blocks.work, Along::roots, scratch), {});
}

template <class T>
class LingvoUpdater final : public Updater {
 public:
  LingvoUpdater(const Executor& executor, const Batch& batch)
      : executor_(executor),
        parameters_(batch.parameters),
        norms_label_(kernel_label(batch, "norms")),
        update_label_(kernel_label(batch, "update")),
        stage_(executor, batch, BlockRuleOf<LingvoRule>::make),
        sweep_(stage_.direction_sweep(batch, true)),
        measures_(executor, length(parameters_)),
        blends_(executor, length(parameters_)),
        norms_(executor, sweep_, batch, 2) {}

  void prepare(const StepContext& context) override { stage_.check(context); }

  void apply(const StepContext& context) override {
    stage_.run(context);
    measures_.fill([&](auto& writer) {
      for (std::int64_t i = 0; i < length(parameters_); ++i)
        parameters_[i]->active&& norms_.counts(i) ? writer.add({{*parameters_[i], context}}) : writer.skip();
    });
    sum_each(executor_, norms_label_, sweep_, measures_, norms_.local());
    norms_.combine(context.comm);
    blends_.fill([&](auto& writer) {
      for (std::int64_t i = 0; i < length(parameters_); ++i) {
        Blend<T> blend(*parameters_[i], context);
        blend.weigh(norms_.of(i, 0), norms_.of(i, 1));
        parameters_[i]->active ? writer.add(blend) : writer.skip();
        parameters_[i]->progress.updates += parameters_[i]->active ? 1 : 0;
      }
    });
    for_each(executor_, update_label_, sweep_, blends_);
  }

  void settle() override { stage_.settle(); }

 private:
  const Executor& executor_;
  std::vector<ParameterStep*> parameters_;
  std::string norms_label_, update_label_;
  BlockStage stage_;
  Sweep sweep_;
  Operations<Measure<T>> measures_;
  Operations<Blend<T>> blends_;
  Norms norms_;
};

std::unique_ptr<Updater> make_updater(const Executor& executor, const Batch& batch) {
  if (batch.type == ScalarType::float32)
    return std::make_unique<LingvoUpdater<float>>(executor, batch);
  return std::make_unique<LingvoUpdater<double>>(executor, batch);
}

Shape edges(const Settings& s, const Shape& shape) {
  Shape cuts = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > s.integer("block_partition_threshold_size"))
      cuts[axis] = s.integer("block_size");
  }
  return cuts;
}

BlockForm form(const Settings& s, const Shape&, const Shape& extents, ScalarType type) {
  std::vector<int> axes;
  for (int axis = 0; axis < extents.rank(); ++axis) {
    if (extents[axis] > 1 && extents[axis] <= s.integer("fallback_to_diagonal_dim"))
      axes.push_back(axis);
  }
  BlockForm made{extents, type};
  add_factors(made, s, axes, {true, false, refresh_schedule(s).slots()}, 1);
  return made;
}

std::string conditions(const Settings& s) {
  const auto [first, period, delay] = refresh_schedule(s);
  return delay == 0 ? "" : concat("delayed roots with statistics_computation_frequency=", period);
}

const Variant& select(const Settings& s) {
  check_exponent(s, "exponent_multiplier", s.real("exponent_multiplier"));
  static constexpr Blocking blocking{edges, form, conditions};
  static const Variant variant{
      {"accumulator", "momentum", "preconditioned_momentum"}, {}, make_updater, &blocking};
  return variant;
}

}  // namespace

Method lingvo_shampoo() {
  const auto size = [](std::string_view name, double fallback, std::string_view meaning) {
    return Option::integer(name, fallback, {1}, meaning).structural();
  };
  const OptionTable options{
      option::lr(1e-2),
      Option::real("momentum", 0, below_one, "Decay of both directions' averages"),
      Option::real("initial_accumulator_value", 0, non_negative, "Where the sum of squares starts"),
      Option::integer("start_preconditioning_steps", 1000, non_negative,
                      "The roots come in between this step and twice this step"),
      Option::integer("statistics_computation_frequency", 1, {1},
                      "Steps from one update of the factors and roots to the next"),
      Option::real("matrix_epsilon", 1e-6, positive, "Added to each factor's diagonal"),
      Option::real("second_moment_averaging", 1, {0, 1, false},
                   "Decay of the factors; 1 sums them"),
      size("fallback_to_diagonal_dim", 4096, "A block's axis that is longer has no factor"),
      size("max_any_dim", 6656, "A tensor with a longer axis is not preconditioned"),
      size("block_size", 4096, "A long axis is cut this often"),
      size("block_partition_threshold_size", 1000000, "An axis is long if it is longer than this"),
      option::exponent_multiplier(),
      option::root_method(),
      option::precondition_delay(),
      option::max_root_failures(),
      option::max_factor_dim()};
  Method method{"lingvo_shampoo",
                "Shampoo grafted on Adagrad. As `DistributedShampoo` in `tensorflow/lingvo`.",
                options, select};
  method.companion = [](const Recipe& full) {
    Recipe recipe = full;
    recipe.variant = &elementwise<DiagonalRule>(recipe.settings);
    return recipe;
  };
  method.largest_gradient = gradient_limit::factors;
  method.suits = [](const Settings& s, const Shape& shape) {
    return shape.rank() > 1 && shape.count() > 1 &&
           *std::max_element(shape.begin(), shape.end()) <= s.integer("max_any_dim");
  };
  return method;
}

}  // namespace talweg::detail
