#include "methods/elementwise/rule.hpp"
#include "methods/matrix/block_stage.hpp"
#include "methods/matrix/factors.hpp"
#include "methods/matrix/grafting.hpp"

// Shampoo as Anil et al. ran it in Lingvo (arXiv:2002.09018). At step t = 0, 1, …:
//   a ← a + g²,   m ← μm + (1−μ)·g/√a,   s ← μs + (1−μ)·(g times each block's roots),
//   x ← x − lr·(w·s·‖m‖/‖s‖ + (1−w)·m),   where w rises from 0 to 1 between steps T and 2T.

namespace talweg::detail {
namespace {

Option size_option(std::string_view name, double default_value, std::string_view meaning) {
  return Option::integer(name, default_value, {1}, meaning).structural();
}

struct LingvoOptions : OptionStruct {
  using OptionStruct::OptionStruct;
  double lr = declare(option::lr(1e-2));
  double momentum =
      declare(Option::real("momentum", 0, below_one, "Decay of both directions' averages"));
  double initial_accumulator_value = declare(Option::real(
      "initial_accumulator_value", 0, non_negative, "Where the sum of squares starts"));
  std::int64_t start_preconditioning_steps =
      declare(Option::integer("start_preconditioning_steps", 1000, non_negative,
                              "The roots come in between this step and twice this step"));
  std::int64_t statistics_computation_frequency =
      declare(Option::integer("statistics_computation_frequency", 1, {1},
                              "Steps from one update of the factors and roots to the next"));
  double matrix_epsilon =
      declare(Option::real("matrix_epsilon", 1e-6, positive, "Added to each factor's diagonal"));
  double second_moment_averaging = declare(Option::real("second_moment_averaging", 1, {0, 1, false},
                                                        "Decay of the factors; 1 sums them"));
  std::int64_t fallback_to_diagonal_dim = declare(
      size_option("fallback_to_diagonal_dim", 4096, "A block's axis that is longer has no factor"));
  std::int64_t max_any_dim = declare(
      size_option("max_any_dim", 6656, "A tensor with a longer axis is not preconditioned"));
  std::int64_t block_size =
      declare(size_option("block_size", 4096, "A long axis is cut this often"));
  std::int64_t block_partition_threshold_size = declare(size_option(
      "block_partition_threshold_size", 1000000, "An axis is long if it is longer than this"));
  double exponent_multiplier = declare(option::exponent_multiplier());
  RootMethod root_method = declare(option::root_method());
  std::int64_t precondition_delay = declare(option::precondition_delay());
  std::int64_t max_root_failures = declare(option::max_root_failures());
  std::int64_t max_factor_dim = declare(option::max_factor_dim());
  ProductPrecision product_precision = declare(option::product_precision());
};

/// The whole method for a tensor that is not preconditioned.
template <class T>
struct DiagonalRule {
  using Options = LingvoOptions;
  static constexpr std::array state_names{"accumulator", "momentum"};
  Average<T> average;
  T lr, start;

  DiagonalRule() = default;
  DiagonalRule(const Options& options, const Step& step)
      : average(options.momentum),
        lr(step.lr),
        start(step.t == 1 ? options.initial_accumulator_value : 0) {}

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
    const auto& options = parameter.recipe->options<LingvoOptions>();
    const auto t = static_cast<double>(parameter.progress.updates);
    const auto start = static_cast<double>(options.start_preconditioning_steps);
    diagonal = {options, {t + 1, parameter.recipe->lr_after(context.step), 1}};
    w = start == 0 ? 1 : std::clamp((t - start) / start, 0.0, 1.0);
  }

  void weigh(double m_norm, double s_norm) {
    of_s = scaled(static_cast<T>(w), m_norm / std::max(s_norm, 1e-16));
    of_m = static_cast<T>(1 - w);
  }

  KOKKOS_FORCEINLINE_FUNCTION TermsToSquare<T, 2> advance(T d, T g, T& a, T m, T s) const {
    diagonal.accumulate(filter(g), a, m);
    return {{m, diagonal.average(s, d)}};
  }

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T d, T g, T& a, T& m, T& s) const {
    const TermsToSquare<T, 2> next = advance(d, g, a, m, s);
    m = Fading<T>()(next.value[0], g);
    s = Fading<T>()(next.value[1], d);
    x = clamp(x - diagonal.lr * (of_s * next.value[1] + of_m * next.value[0]), lower, upper);
  }
};

/// Gives the terms of ‖m‖ and ‖s‖ as they will be after this step.
template <class T>
struct Measure {
  using Scalar = T;
  static constexpr int operands = Blend<T>::operands;
  static constexpr int sums = 2;
  Blend<T> blend;

  KOKKOS_FORCEINLINE_FUNCTION TermsToSquare<T, 2> operator()(T, T d, T g, T a, T m, T s) const {
    return blend.advance(d, g, a, m, s);
  }
};

RefreshSchedule refresh_schedule(const LingvoOptions& options) {
  return {0, options.statistics_computation_frequency, options.precondition_delay};
}

struct LingvoRule {
  using Options = LingvoOptions;
  RootRefresh refresh;
  bool accumulates;
  double beta;

  // A root changes only when its statistics do.
  LingvoRule(const Options& options, std::int64_t t)
      : refresh(refresh_schedule(options).refresh_at(t - 1)),
        accumulates(refresh_schedule(options).starts_at(t - 1)),
        beta(options.second_moment_averaging) {
    refresh.request.method = options.root_method;
    refresh.request.eps = options.matrix_epsilon;
    refresh.request.exponent = options.exponent_multiplier;
    refresh.request.in_double = true;
    refresh.request.limits_rounding_noise = false;
  }
};

template <class T>
void find_direction(Worker& worker, const BlockBatch<T>& blocks, const LingvoRule& rule) {
  if (rule.accumulates) accumulate_factors(worker, blocks, FactorUpdate::over(1, rule.beta), false);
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
        parameters_[i]->active&& norms_.counts(i) ? writer.add({{*parameters_[i], context}})
                                                  : writer.skip();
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

  void wait_for_background() override { stage_.wait_for_background(); }

  void follow_gradients() override {
    stage_.follow_gradients();
    shift_gradients(sweep_, 2, parameters_);
  }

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

std::unique_ptr<Updater> make_lingvo_updater(const Executor& executor, const Batch& batch) {
  if (batch.type == ScalarType::float32)
    return std::make_unique<LingvoUpdater<float>>(executor, batch);
  return std::make_unique<LingvoUpdater<double>>(executor, batch);
}

Shape lingvo_edges(const Recipe& recipe, const Shape& shape) {
  const auto& options = recipe.options<LingvoOptions>();
  Shape cuts = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] > options.block_partition_threshold_size) cuts[axis] = options.block_size;
  }
  return cuts;
}

BlockForm lingvo_form(const Recipe& recipe, const Shape&, const Shape& extents, ScalarType type) {
  const auto& options = recipe.options<LingvoOptions>();
  std::vector<int> axes;
  for (int axis = 0; axis < extents.rank(); ++axis) {
    if (extents[axis] > 1 && extents[axis] <= options.fallback_to_diagonal_dim)
      axes.push_back(axis);
  }
  BlockForm made{extents, type};
  add_factors(made, options.max_factor_dim, axes, {true, false, refresh_schedule(options).slots()},
              1);
  return made;
}

std::string lingvo_conditions(const Recipe& recipe) {
  const auto& options = recipe.options<LingvoOptions>();
  const auto [first, period, delay] = refresh_schedule(options);
  return delay == 0 ? "" : concat("delayed roots with statistics_computation_frequency=", period);
}

const Variant& select_lingvo(const Recipe& recipe) {
  const auto& options = recipe.options<LingvoOptions>();
  check_exponent(options.root_method, "exponent_multiplier", options.exponent_multiplier);
  static constexpr Blocking blocking{lingvo_edges, lingvo_form, lingvo_conditions};
  static const Variant variant{
      {"accumulator", "momentum", "preconditioned_momentum"}, {}, make_lingvo_updater, &blocking};
  return variant;
}

}  // namespace

Method lingvo_shampoo() {
  Method method{"lingvo_shampoo",
                "Shampoo grafted on Adagrad. As `DistributedShampoo` in `tensorflow/lingvo`.",
                table_of<LingvoOptions>(), select_lingvo};
  method.companion = [](const Recipe& full) {
    Recipe recipe = full;
    recipe.variant = &elementwise<DiagonalRule>(recipe);
    return recipe;
  };
  method.largest_gradient = gradient_limit::factors;
  method.suits = [](const Recipe& recipe, const Shape& shape) {
    const auto& options = recipe.options<LingvoOptions>();
    return shape.rank() > 1 && shape.count() > 1 &&
           *std::max_element(shape.begin(), shape.end()) <= options.max_any_dim;
  };
  return method;
}

}  // namespace talweg::detail
