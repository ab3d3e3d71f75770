// K-FAC (Martens and Grosse 2015, arXiv:1503.05671). With F the layers' blocks and γ = l2 + λ:
//   v = (F + γ·I)⁻¹·g,   δ ← −lr·v + μ·δ,   x ← x + δ.
// The adaptive rules use the model m(δ) = gᵀδ + ½·δᵀ(C + l2·I)δ, with the caller's curvature C.

#include "methods/kfac/stepper.hpp"

#include <cmath>

#include "methods/kfac/step_length.hpp"

namespace talweg::detail {
namespace {

/// After so many rejected steps in a row, new batches and a growing damping have had their chance.
constexpr std::int64_t rejections_to_stop = 10;

const KfacOptions& options_of(const StepContext& context) {
  return context.recipe->options<KfacOptions>();
}

double scheduled_damping(const KfacOptions& options, std::int64_t updates) {
  if (options.damping_decay_steps == 0) return options.damping;
  const double progress = std::min(
      1.0, static_cast<double>(updates) / static_cast<double>(options.damping_decay_steps));
  return options.damping * std::pow(options.min_damping / options.damping, progress);
}

/// The automatic limit goes with lr², so that a constrained step is still in proportion to the
/// rate.
double norm_constraint(const StepContext& context) {
  constexpr double at_default_rate = 1e-6;
  const KfacOptions& options = options_of(context);
  if (!is_automatic(options.norm_constraint)) return options.norm_constraint;
  const double lr = context.recipe->lr_after(context.step);
  return options.adaptive_lr ? 0 : at_default_rate * square(lr / KfacOptions::default_lr);
}

/// Refuses the step if an adaptive rule lacks a function or the objective.
void check_needs(const StepContext& context) {
  const KfacOptions& options = options_of(context);
  const auto require = [&](const char* rule, bool has, std::string_view what) {
    if (rule != nullptr && !has)
      refuse_step(ErrorCode::invalid_argument, context.step, concat(rule, "=true needs ", what));
  };
  require(options.rule_with_products(), context.functions.product,
          "products with the curvature; pass a function to curvature_product");
  require(options.rule_with_losses(), context.functions.objective,
          "the loss at trial points; pass a function to loss_function");
  require(options.rule_with_losses(), context.has_objective, "the objective; call step(objective)");
}

/// A step goes through these stages, each only if the options call for it: products for the model,
/// losses for the line search, and the loss at the chosen step. Until finish(), the state stays as
/// it was, and the parameters move only while a loss is being asked for.
class KfacStepper final : public Stepper {
  using V = StepVectors;
  using Step = StepVectors::Step;

 public:
  KfacStepper(const Executor& executor, const Batch& batch, KfacSolver& solver)
      : solver_(solver),
        parameters_(batch.parameters),
        preconditioner_(executor, batch, solver),
        vectors_(V::make(executor, batch, preconditioner_)) {
    for (const auto& [name, layer] : solver.by_name) {
      for (int k = 0; k < (layer.has_bias ? 2 : 1); ++k) {
        const auto part = [&, &own = layer](V::Name vector) {
          return dense_tensor(advance(vectors_->data(vector), own.type,
                                      preconditioner_.offset_of(own.parameters[k])),
                              own.type, k == 0 ? own.weight_shape : Shape{own.rows},
                              executor.memory());
        };
        ProductArrays& arrays = arrays_[layer.names[k]] = {part(V::direction), part(V::product)};
        arrays.direction.owner = arrays.product.owner = vectors_->owner();  // callers may keep them
      }
    }
  }

  Request take_evaluation(const StepContext& context) override {
    const KfacOptions& options = options_of(context);
    check_needs(context);
    next_ = solver_.counters;
    burning_in_ = solver_.is_burning_in(options);
    if (context.gradient_share == 0) solver_.forget_step_inputs();
    preconditioner_.absorb(context, burning_in_ ? 1 : options.curvature_ema);
    const auto is_skipped = [&] {
      return context.report.skipped = !preconditioner_.check_averages(context);
    };
    if (burning_in_) {
      if (!is_skipped()) ++next_.burned_in;
      return Request::evaluation;
    }
    // Unless inverses are to be made from the averages, their check shares the wait for the slope.
    const bool refreshes =
        preconditioner_.plan_refresh(next_.updates % options.inverse_period == 0);
    if (refreshes && is_skipped()) return Request::evaluation;
    ++next_.updates;
    precondition(context);
    return is_skipped() ? Request::evaluation : begin_update(context);
  }

  Request take_answer(const StepContext& context, double loss) override {
    if (stage_ == Stage::product_with_v || stage_ == Stage::product_with_previous)
      return take_product(context);
    vectors_->restore();
    if (stage_ == Stage::final_loss) return conclude(context, loss - context.report.objective);
    halving_search_->take_loss(loss);
    return go_on_with_line_search(context);
  }

  void cancel() override {
    if (stage_ == Stage::line_search || stage_ == Stage::final_loss) vectors_->restore();
  }

  bool finish(const StepContext& context) override {
    preconditioner_.commit();
    solver_.counters = next_;
    if (burning_in_) return false;
    if (!context.report.rejected) vectors_->move(step_, true);
    // A velocity that points uphill would otherwise be rejected for ever.
    if (next_.rejections >= rejections_to_stop) vectors_->move({}, true);
    for (ParameterStep* parameter : parameters_)
      parameter->progress.updates += parameter->active ? 1 : 0;
    return next_.rejections == 0;
  }

  const RequestArrays* own_request_arrays() const override { return &arrays_; }

 private:
  enum class Stage { product_with_v, product_with_previous, line_search, final_loss };

  /// Fills the vectors, and measures the slope vᵀg and the squared size of v.
  void precondition(const StepContext& context) {
    const KfacOptions& options = options_of(context);
    lambda_ = options.adaptive_damping && next_.damping > 0
                  ? next_.damping
                  : scheduled_damping(options, solver_.counters.updates);
    const Damping damping{options.damping_form,
                          options.l2_reg + options.preconditioner_damping_factor * lambda_,
                          options.power};
    vectors_->gather(context);
    const auto [computed, failed] = preconditioner_.apply(
        context, damping, vectors_->data(V::gradient), vectors_->data(V::preconditioned));
    context.report.roots_computed += computed;
    context.report.roots_failed += failed;
    if (computed + failed > 0) next_.failures = failed > 0 ? next_.failures + 1 : 0;
    if (next_.failures > options.max_root_failures) {
      refuse_step(
          ErrorCode::factorization_failed, context.step,
          concat("an inverse has failed in each of the last ", next_.failures, " refreshes",
                 failed > 0 ? concat(", now that of layer ", quote(preconditioner_.first_failed()))
                            : "",
                 "; raise \"damping\", or max_root_failures to go on with the old one"));
    }
    vectors_->apply_own_rates(context);
    if (norm_constraint(context) > 0) vectors_->queue_squared_size(context, squared_size_);
    slopes_.a = vectors_->dot(V::preconditioned, V::gradient);
  }

  Request begin_update(const StepContext& context) {
    const KfacOptions& options = options_of(context);
    if (!std::isfinite(slopes_.a))
      refuse_step(ErrorCode::factorization_failed, context.step,
                  "the preconditioned gradient is not finite; raise \"damping\"");
    const double lr = context.recipe->lr_after(context.step);
    const double limit = norm_constraint(context);
    step_ = {-lr, options.momentum};
    const double size = limit > 0 ? lr * lr * squared_size_ : 0;
    if (size > limit) step_.a *= std::sqrt(limit / size);

    adapts_damping_ = options.adaptive_damping && next_.updates % options.damping_period == 0;
    if (!adapts_damping_ && !options.adaptive_lr && !options.adaptive_momentum)
      return begin_line_search(context);
    vectors_->queue_dot(V::preconditioned, V::preconditioned, lengths_.vv);
    vectors_->queue_dot(V::preconditioned, V::previous, lengths_.vp);
    vectors_->queue_dot(V::previous, V::previous, lengths_.pp);
    slopes_.b = vectors_->dot(V::previous, V::gradient);
    curvatures_ = {};
    return ask_for_product({1, 0}, Stage::product_with_v);
  }

  Request ask_for_product(Step along, Stage stage) {
    vectors_->combine(V::direction, {{V::preconditioned, along.a}, {V::previous, along.b}});
    stage_ = stage;
    return Request::product;
  }

  /// Each rank has the product on its own batch, so only the three numbers are reduced.
  Request take_product(const StepContext& context) {
    const double share = context.gradient_share * context.recipe->optimizer.gradient_scale;
    const auto own_dot = [&](V::Name vector) {
      return share == 0 ? 0 : share * vectors_->dot(V::product, vector);
    };
    if (stage_ == Stage::product_with_v) {
      curvatures_ = {own_dot(V::preconditioned), own_dot(V::previous)};
      if (lengths_.pp > 0 && (step_.b != 0 || options_of(context).adaptive_momentum))
        return ask_for_product({0, 1}, Stage::product_with_previous);
    } else {
      curvatures_.pp = own_dot(V::previous);
    }
    double sums[3] = {curvatures_.vv, curvatures_.vp, curvatures_.pp};
    context.comm.all_reduce(sums, sums, 3, ScalarType::float64, Reduce::sum);
    consult_model(context, {sums[0], sums[1], sums[2]});
    return begin_line_search(context);
  }

  /// Sets the coefficients that adapt, and the change that the model predicts.
  void consult_model(const StepContext& context, const Quadratic& curvatures) {
    const KfacOptions& options = options_of(context);
    const Quadratic plain = curvatures.plus(options.l2_reg, lengths_);
    const Quadratic damped = plain.plus(lambda_, lengths_);
    step_ = minimise(step_, options.adaptive_lr, options.adaptive_momentum, damped, slopes_);
    predicted_ = step_.a * slopes_.a + step_.b * slopes_.b +
                 (options.damped_prediction ? damped : plain).of(step_) / 2;
    if (!std::isfinite(predicted_))
      refuse_step(ErrorCode::nonfinite_gradient, context.step,
                  "the curvature product holds NaN or Inf on some rank; check the function that "
                  "was passed to curvature_product");
  }

  Request ask_for_loss(Step step, Stage stage) {
    vectors_->move(step, false);
    stage_ = stage;
    return Request::objective;
  }

  Request begin_line_search(const StepContext& context) {
    if (!options_of(context).line_search) return check_step(context);
    halving_search_.emplace(next_.halvings, context.report.objective);
    return go_on_with_line_search(context);
  }

  Request go_on_with_line_search(const StepContext& context) {
    const bool is_done = halving_search_->advance();
    const auto halvings = static_cast<int>(halving_search_->halvings());
    const Step halved{std::ldexp(step_.a, -halvings), std::ldexp(step_.b, -halvings)};
    if (!is_done) return ask_for_loss(halved, Stage::line_search);
    step_ = halving_search_->has_found() ? halved : Step();
    next_.halvings = halving_search_->has_found() ? halvings : 0;
    return check_step(context);
  }

  Request check_step(const StepContext& context) {
    const bool needs_loss = adapts_damping_ || options_of(context).step_rejection;
    return needs_loss ? ask_for_loss(step_, Stage::final_loss) : conclude(context, 0);
  }

  /// Rejects the step or not, and adapts the damping. `change` is that of the loss, if it is
  /// needed.
  Request conclude(const StepContext& context, double change) {
    const KfacOptions& options = options_of(context);
    StepReport& report = context.report;
    report.rejected = options.step_rejection && !(change <= 0);
    next_.rejections = report.rejected ? next_.rejections + 1 : 0;
    if (options.adaptive_damping) next_.damping = lambda_;
    if (adapts_damping_) {
      report.reduction_ratio = change / predicted_;
      const double decay =
          std::pow(options.damping_decay, static_cast<double>(options.damping_period));
      double factor = report.reduction_ratio > options.upper_ratio ? decay : 1;
      if (!(report.reduction_ratio >= options.lower_ratio)) factor = 1 / decay;
      next_.damping = std::clamp(lambda_ * factor, options.min_damping, options.max_damping);
    }
    if (options.adaptive_damping && report.rejected)
      next_.damping =
          std::min(next_.damping * options.rejection_damping_factor, options.max_damping);
    report.lr = -step_.a;
    report.momentum = step_.b;
    report.damping = lambda_;
    return Request::evaluation;
  }

  KfacSolver& solver_;
  std::vector<ParameterStep*> parameters_;
  Preconditioner preconditioner_;
  std::unique_ptr<StepVectors> vectors_;
  RequestArrays arrays_;

  // These hold for one step.
  Stage stage_ = Stage::product_with_v;
  KfacSolver::Counters next_;
  bool burning_in_ = false, adapts_damping_ = false;
  double lambda_ = 0, predicted_ = 0, squared_size_ = 0;
  Step step_, slopes_;
  Quadratic lengths_, curvatures_;
  std::optional<HalvingSearch> halving_search_;
};

}  // namespace

std::unique_ptr<Stepper> make_kfac_stepper(const Executor& executor, const Batch& batch,
                                           KfacSolver& solver) {
  return std::make_unique<KfacStepper>(executor, batch, solver);
}

}  // namespace talweg::detail
