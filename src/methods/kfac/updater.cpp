// K-FAC (Martens and Grosse 2015, arXiv:1503.05671). With F the layers' blocks and γ = l2 + λ:
//   v = (F + γ·I)⁻¹·g,   δ ← −lr·v + μ·δ,   x ← x + δ.
// The adaptive rules use the model m(δ) = gᵀδ + ½·δᵀ(C + l2·I)δ, with the caller's curvature C.

#include "methods/kfac/updater.hpp"

#include <cmath>

#include "comm/agreement.hpp"
#include "methods/kfac/vectors.hpp"
#include "methods/schedule.hpp"

namespace talweg::detail {
namespace {

using Step = LayerVectors::Step;
using V = LayerVectors;

/// Enough for new batches and a growing damping to have had their chance.
constexpr std::int64_t rejections_to_stop = 10;

/// A quadratic form on the span of v and the previous δ.
struct Quadratic {
  double vv = 0, vp = 0, pp = 0;

  double of(Step s) const { return s.a * s.a * vv + 2 * s.a * s.b * vp + s.b * s.b * pp; }
  Quadratic plus(double weight, const Quadratic& other) const {
    return {vv + weight * other.vv, vp + weight * other.vp, pp + weight * other.pp};
  }
};

/// Minimises gᵀδ + ½·form(δ) over the coefficients that are free.
Step minimise(Step step, bool a_is_free, bool b_is_free, const Quadratic& form, Step slope) {
  const double determinant = form.vv * form.pp - form.vp * form.vp;
  if (a_is_free && b_is_free && determinant > 1e-14 * form.vv * form.pp) {
    return {(form.vp * slope.b - form.pp * slope.a) / determinant,
            (form.vp * slope.a - form.vv * slope.b) / determinant};
  }
  if (b_is_free) step.b = a_is_free || form.pp == 0 ? 0 : -(slope.b + form.vp * step.a) / form.pp;
  if (a_is_free) step.a = form.vv == 0 ? 0 : -(slope.a + form.vp * step.b) / form.vv;
  return step;
}

double scheduled_damping(const Settings& s, std::int64_t updates) {
  if (s.integer("damping_decay_steps") == 0) return s.real("damping");
  const double progress =
      std::min(1.0, static_cast<double>(updates) / s.real("damping_decay_steps"));
  return s.real("damping") * std::pow(s.real("min_damping") / s.real("damping"), progress);
}

double norm_constraint(const Settings& s) {
  const double given = s.real("norm_constraint");
  if (!is_automatic(given)) return given;
  return s.flag("adaptive_lr") ? 0 : 1e-6;
}

class KfacUpdater final : public Updater {
 public:
  KfacUpdater(const Executor& executor, const Batch& batch)
      : executor_(executor),
        curvature_(*batch.curvature),
        parameters_(batch.parameters),
        preconditioner_(executor, batch),
        vectors_(V::make(executor, batch, preconditioner_)) {
    for (const auto& [name, layer] : curvature_.layers) {
      for (int k = 0; k < (layer.has_bias ? 2 : 1); ++k) {
        const auto part = [&, &own = layer](V::Name vector) {
          return dense_tensor(
              advance(vectors_->data(vector), own.type, preconditioner_.offset_of(own.parameters[k])),
              own.type, k == 0 ? own.weight_shape : Shape{own.rows}, executor.memory());
        };
        arrays_[layer.names[k]] = {part(V::direction), part(V::product)};
      }
    }
  }

  void prepare(const StepContext& context) override {
    const Settings& s = *context.settings;
    check_needs(context);
    next_ = curvature_.course;
    burning_in_ = curvature_.is_burning_in(s);
    if (context.gradient_share == 0) curvature_.forget_recorded();
    context.report.skipped =
        !preconditioner_.absorb(context, burning_in_ ? 1 : s.real("curvature_ema"));
    if (context.report.skipped) return;
    ++(burning_in_ ? next_.burned_in : next_.updates);
    if (!burning_in_) choose_step(context);
  }

  bool holds_others() const override { return burning_in_ || next_.rejections > 0; }

  void apply(const StepContext& context) override {
    preconditioner_.commit();
    curvature_.course = next_;
    if (burning_in_) return;
    if (!context.report.rejected) vectors_->move(step_, true);
    // A velocity that points uphill would otherwise be rejected for ever.
    if (next_.rejections >= rejections_to_stop) vectors_->move({}, true);
    for (ParameterStep* parameter : parameters_) parameter->progress.updates += parameter->active ? 1 : 0;
  }

 private:
  void check_needs(const StepContext& context) const {
    const Settings& s = *context.settings;
    const auto require = [&](bool has, std::initializer_list<std::string_view> options,
                             std::string_view what) {
      for (const std::string_view option : options) {
        if (!has && s.flag(option))
          refuse_step(ErrorCode::invalid_argument, context.step,
                      concat(option, "=true needs ", what));
      }
    };
    require(static_cast<bool>(curvature_.product),
            {"adaptive_lr", "adaptive_momentum", "adaptive_damping"},
            "products with the curvature; pass a function to curvature_product");
    require(static_cast<bool>(curvature_.loss),
            {"adaptive_damping", "step_rejection", "line_search"},
            "the loss at trial points; pass a function to loss_function");
    require(context.has_objective, {"adaptive_damping", "step_rejection", "line_search"},
            "the objective; call step(objective)");
  }

  /// Fills the vectors, and returns vᵀg.
  double precondition(const StepContext& context, double lambda) {
    const Settings& s = *context.settings;
    const Damping damping{static_cast<Damping::Form>(s.integer("damping_form")),
                          s.real("l2_reg") + s.real("preconditioner_damping_factor") * lambda,
                          s.real("power")};
    vectors_->gather(context);
    const auto [computed, failed] = preconditioner_.apply(
        context, damping, curvature_.course.updates % s.integer("inverse_period") == 0,
        vectors_->data(V::gradient), vectors_->data(V::preconditioned));
    context.report.roots_computed += computed;
    context.report.roots_failed += failed;
    if (computed + failed > 0) next_.failures = failed > 0 ? next_.failures + 1 : 0;
    if (next_.failures > s.integer("max_root_failures")) {
      refuse_step(
          ErrorCode::factorization_failed, context.step,
          concat("an inverse has failed in each of the last ", next_.failures, " refreshes",
                 failed > 0 ? concat(", now that of layer ", quote(preconditioner_.first_failed()))
                            : "",
                 "; raise \"damping\", or max_root_failures to go on with the old one"));
    }
    vectors_->apply_own_rates(context);
    const double slope = vectors_->dot(V::preconditioned, V::gradient);
    if (!std::isfinite(slope))
      refuse_step(ErrorCode::factorization_failed, context.step,
                  "the preconditioned gradient is not finite; raise \"damping\"");
    return slope;
  }

  void choose_step(const StepContext& context) {
    const Settings& s = *context.settings;
    StepReport& report = context.report;
    const bool adapts = s.flag("adaptive_damping");
    const double lambda = adapts && next_.damping > 0
                              ? next_.damping
                              : scheduled_damping(s, curvature_.course.updates);
    const double slope = precondition(context, lambda);
    const double lr = scheduled_lr(s, context.step);
    const double limit = norm_constraint(s);
    step_ = {-lr, s.real("momentum")};
    const double size = limit > 0 ? lr * lr * vectors_->squared_size(context) : 0;
    if (size > limit) step_.a *= std::sqrt(limit / size);

    const bool adapts_now = adapts && next_.updates % s.integer("damping_period") == 0;
    const bool has_model = adapts_now || s.flag("adaptive_lr") || s.flag("adaptive_momentum");
    const double predicted = has_model ? consult_model(context, lambda, slope) : 0;
    if (!std::isfinite(predicted))
      refuse_step(ErrorCode::nonfinite_gradient, context.step,
                  "the curvature product holds NaN or Inf on some rank; check the function that "
                  "was passed to curvature_product");
    if (s.flag("line_search")) search(context);
    double factor = 1;
    if (adapts_now || s.flag("step_rejection")) {
      const double change = loss_at(context, step_) - report.objective;
      report.rejected = s.flag("step_rejection") && !(change <= 0);
      if (adapts_now) report.reduction_ratio = change / predicted;
      const double decay = std::pow(s.real("damping_decay"), s.real("damping_period"));
      if (report.reduction_ratio > s.real("upper_ratio")) factor = decay;
      if (adapts_now && !(report.reduction_ratio >= s.real("lower_ratio"))) factor = 1 / decay;
    }
    next_.rejections = report.rejected ? next_.rejections + 1 : 0;
    if (adapts) {
      next_.damping =
          adapts_now ? std::clamp(lambda * factor, s.real("min_damping"), s.real("max_damping"))
                     : lambda;
      if (report.rejected)
        next_.damping =
            std::min(next_.damping * s.real("rejection_damping_factor"), s.real("max_damping"));
    }
    report.lr = -step_.a;
    report.momentum = step_.b;
    report.damping = lambda;
  }

  /// Sets the coefficients that adapt, and returns the change that the model predicts.
  double consult_model(const StepContext& context, double lambda, double slope) {
    const Settings& s = *context.settings;
    const Sums& dots = vectors_->dots({{V::preconditioned, V::preconditioned},
                                       {V::preconditioned, V::previous},
                                       {V::previous, V::previous},
                                       {V::previous, V::gradient}});
    const Quadratic lengths{dots.of(0, 0), dots.of(0, 1), dots.of(0, 2)};
    const Step slopes{slope, dots.of(0, 3)};
    double products[3] = {};
    const auto multiply = [&](Step along, double* results) {
      vectors_->combine(along);
      ask_caller(context, [&] { curvature_.product(arrays_); });
      const double share = context.gradient_share * s.real("gradient_scale");
      if (share == 0) return;
      if (along.a != 0) *results++ = share * vectors_->dot(V::product, V::preconditioned);
      *results = share * vectors_->dot(V::product, V::previous);
    };
    multiply({1, 0}, products);
    if (lengths.pp > 0 && (step_.b != 0 || s.flag("adaptive_momentum")))
      multiply({0, 1}, products + 2);
    context.comm.all_reduce(products, products, 3, ScalarType::float64, Reduce::sum);

    const Quadratic plain =
        Quadratic{products[0], products[1], products[2]}.plus(s.real("l2_reg"), lengths);
    const Quadratic damped = plain.plus(lambda, lengths);
    step_ = minimise(step_, s.flag("adaptive_lr"), s.flag("adaptive_momentum"), damped, slopes);
    return step_.a * slopes.a + step_.b * slopes.b +
           (s.flag("damped_prediction") ? damped : plain).of(step_) / 2;
  }

  /// Scales the step by the power of ½ that is better than its neighbours, starting from the last.
  void search(const StepContext& context) {
    constexpr int most = 30;
    std::array<std::optional<double>, most + 1> losses;
    const auto loss = [&](std::int64_t k) {
      if (!losses[k])
        losses[k] = loss_at(context, {std::ldexp(step_.a, -k), std::ldexp(step_.b, -k)});
      return *losses[k];
    };
    std::int64_t k = std::clamp<std::int64_t>(next_.halvings, 0, most);
    while (k < most && !(loss(k) < context.report.objective)) ++k;
    while (k > 0 && loss(k - 1) < loss(k)) --k;
    while (k < most && loss(k + 1) < loss(k)) ++k;
    const bool found = loss(k) < context.report.objective;
    step_ = found ? Step{std::ldexp(step_.a, -k), std::ldexp(step_.b, -k)} : Step();
    next_.halvings = found ? k : 0;
  }

  /// Whatever happens, the parameters are afterwards as they were.
  double loss_at(const StepContext& context, Step step) {
    double own = 0;
    vectors_->move(step, false);
    context.project();
    ask_caller(context, [&] {
      struct Restore {
        LayerVectors& vectors;
        ~Restore() { vectors.restore(); }
      } const restore{*vectors_};
      own = curvature_.loss();
    });
    return context.comm.all_reduced(context.share == 0 ? 0 : context.share * own, Reduce::sum);
  }

  template <class Work>
  void ask_caller(const StepContext& context, const Work& work) const {
    executor_.fence();
    try {
      collectively(context.comm, work);
    } catch (const Error& error) {
      refuse_step(error.code(), context.step,
                  concat("the caller's function failed: ", reason(error)));
    }
  }

  const Executor& executor_;
  Curvature& curvature_;
  std::vector<ParameterStep*> parameters_;
  Preconditioner preconditioner_;
  std::unique_ptr<LayerVectors> vectors_;
  std::map<std::string, ProductArrays> arrays_;
  Curvature::Course next_;
  Step step_;
  bool burning_in_ = false;
};

}  // namespace

std::unique_ptr<Updater> make_kfac_updater(const Executor& executor, const Batch& batch) {
  return std::make_unique<KfacUpdater>(executor, batch);
}

}  // namespace talweg::detail
