#pragma once

#include <tuple>
#include <type_traits>

#include "algebra/gradient_filter.hpp"
#include "algebra/parameter_kernel.hpp"
#include "kernels/sum_each.hpp"
#include "methods/norms.hpp"
#include "methods/recipe.hpp"

namespace talweg::detail {

/// The per-update inputs from which a rule computes its coefficients.
struct Step {
  double t;       ///< the number of this update, which is 1 at the parameter's first
  double lr;      ///< the learning rate, with the schedule applied
  double scalar;  ///< what `next_scalar` returned for this update
};

template <class Rule, class = void>
inline constexpr bool has_scalar = false;
template <class Rule>
inline constexpr bool has_scalar<Rule, std::void_t<decltype(Rule::scalar_name)>> = true;

template <class Rule, class = void>
inline constexpr bool has_trust = false;
template <class Rule>
inline constexpr bool has_trust<Rule, std::void_t<decltype(&Rule::trust)>> = true;

template <class Options, class = void>
inline constexpr bool has_eps = false;
template <class Options>
inline constexpr bool has_eps<Options, std::void_t<decltype(Options::eps)>> = true;

/// A rule with an `eps` adds that to the root of some squares.
template <class T, class Options>
Fading<T> fading_for([[maybe_unused]] const Options& options) {
  if constexpr (has_eps<Options>) return Fading<T>(options.eps);
  return {};
}

/// Applies the gradient filter, the rule and the bounds to one element.
template <class T, class Rule>
struct FusedUpdate {
  using Scalar = T;
  static constexpr int operands = 2 + std::tuple_size_v<decltype(Rule::state_names)>;

  Rule rule;
  GradientFilter<T> filter;
  T lower, upper;

  template <class... State>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T g, State&... state) const {
    // Copies let the compiler load and store each operand once, with no fear of aliasing.
    const auto update = [&](T new_x, State... new_state) {
      rule(new_x, filter(g), new_state...);
      x = clamp(new_x, lower, upper);
      ((state = new_state), ...);
    };
    update(x, state...);
  }
};

/// Fades one element's state. In the update itself that would slow small steps by a fifth, so it is
/// a pass of its own.
template <class T, int Operands>
struct FadeState {
  using Scalar = T;
  static constexpr int operands = Operands;

  Fading<T> fading;

  template <class... State>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T, [[maybe_unused]] T g, State&... state) const {
    ((state = fading(state, g)), ...);
  }
};

/// Gives one element's terms of ‖x‖ and ‖u‖, where u is the rule's update direction.
template <class T, class Rule>
struct FusedNorms {
  using Scalar = T;
  static constexpr int operands = FusedUpdate<T, Rule>::operands;
  static constexpr int sums = 2;

  FusedUpdate<T, Rule> update;

  template <class... State>
  KOKKOS_FORCEINLINE_FUNCTION TermsToSquare<T, 2> operator()(T x, T g, State... state) const {
    return {{x, update.rule.direction(x, update.filter(g), state...)}};
  }
};

/// The sweep over {values, gradient, state...} of every piece.
Sweep elementwise_sweep(const Executor& executor, const Batch& batch);

/// Updates a whole Batch by an element-wise rule, in one kernel launch. For a rule with a trust
/// ratio, `prepare` first computes the norms.
template <class T, class Rule>
class ElementwiseUpdater final : public Updater {
  using Update = FusedUpdate<T, Rule>;
  using Measure = FusedNorms<T, Rule>;
  using Fade = FadeState<T, Update::operands>;

 public:
  ElementwiseUpdater(const Executor& executor, const Batch& batch)
      : executor_(executor),
        parameters_(batch.parameters),
        update_label_(kernel_label(batch, "update")),
        sweep_(elementwise_sweep(executor, batch)),
        updates_(executor, length(parameters_)),
        fadings_(executor, length(parameters_)) {
    if constexpr (has_trust<Rule>) {
      norms_label_ = kernel_label(batch, "norms");
      measures_ = {executor, length(parameters_)};
      norms_ = {executor, sweep_, batch, Measure::sums};
    }
  }

  void prepare([[maybe_unused]] const StepContext& context) override {
    if constexpr (has_trust<Rule>) {
      measures_.fill([&](auto& writer) {
        for_parameters(context, writer,
                       [&](std::int64_t owner, const Update& update, Progress, bool) {
                         norms_.counts(owner) ? writer.add({update}) : writer.skip();
                       });
      });
      sum_each(executor_, norms_label_, sweep_, measures_, norms_.local());
      norms_.combine(context.comm);
    }
  }

  void apply(const StepContext& context) override {
    updates_.fill([&](auto& writer) {
      for_parameters(context, writer,
                     [&](std::int64_t owner, const Update& update, Progress next, bool is_new) {
                       parameters_[owner]->progress = next;
                       is_new || has_trust<Rule> ? writer.add(with_norms(update, owner))
                                                 : writer.repeat();
                     });
    });
    for_each(executor_, update_label_, sweep_, updates_);
    if (Fade::operands > 2 && (context.step + 1) % fading_period == 0) fade();
  }

  void follow_gradients() override { shift_gradients(sweep_, 1, parameters_); }

 private:
  void fade() {
    static const std::string label = "talweg::fade";
    fill_by_parameter(fadings_, parameters_, [](const ParameterStep& parameter) {
      return Fade{fading_for<T>(parameter.recipe->options<typename Rule::Options>())};
    });
    for_each(executor_, label, sweep_, fadings_);
  }

  Update with_norms(Update update, [[maybe_unused]] std::int64_t owner) const {
    if constexpr (has_trust<Rule>) update.rule.trust(norms_.of(owner, 0), norms_.of(owner, 1));
    return update;
  }

  /// Calls `visit(owner, update, next, is_new)` for each active parameter, and skips the others.
  /// `next` is the parameter's progress after the update, and `is_new` says whether the
  /// coefficients differ from the previous parameter's. Neighbouring parameters usually share their
  /// coefficients, which cost more to compute than a small tensor does to update.
  template <class Writer, class Visit>
  void for_parameters(const StepContext& context, Writer& writer, const Visit& visit) const {
    ParameterStep last;
    Update update{};
    Progress next;
    for (std::int64_t owner = 0; owner < length(parameters_); ++owner) {
      const ParameterStep& parameter = *parameters_[owner];
      if (!parameter.active) {
        writer.skip();
        continue;
      }
      const bool is_new = !same_coefficients(parameter, last);
      if (is_new) {
        last = parameter;
        const auto& options = parameter.recipe->options<typename Rule::Options>();
        next = {parameter.progress.updates + 1, parameter.progress.scalar};
        const auto t = static_cast<double>(next.updates);
        if constexpr (has_scalar<Rule>) next.scalar = Rule::next_scalar(options, t, next.scalar);
        update = {Rule(options, {t, parameter.recipe->lr_after(context.step), next.scalar}),
                  {parameter, context.clip_factor},
                  static_cast<T>(parameter.lower),
                  static_cast<T>(parameter.upper)};
      }
      visit(owner, update, next, is_new);
    }
  }

  const Executor& executor_;
  std::vector<ParameterStep*> parameters_;
  std::string update_label_, norms_label_;
  Sweep sweep_;
  Operations<Update> updates_;
  Operations<Fade> fadings_;
  Operations<Measure> measures_;
  Norms norms_;
};

template <class FloatRule, class DoubleRule>
std::unique_ptr<Updater> make_elementwise_updater(const Executor& executor, const Batch& batch) {
  if (batch.type == ScalarType::float32) {
    return std::make_unique<ElementwiseUpdater<float, FloatRule>>(executor, batch);
  }
  return std::make_unique<ElementwiseUpdater<double, DoubleRule>>(executor, batch);
}

/// The variant that runs a rule. The function is static because GCC would otherwise merge its
/// instantiations for private rules that have the same name in two files.
template <template <class> class Rule>
static const Variant& elementwise(const Recipe&) {
  static const Variant variant = [] {
    using Model = Rule<double>;
    Variant made{{Model::state_names.begin(), Model::state_names.end()},
                 {},
                 make_elementwise_updater<Rule<float>, Model>};
    if constexpr (has_scalar<Model>) made.scalar_name = Model::scalar_name;
    return made;
  }();
  return variant;
}

}  // namespace talweg::detail
