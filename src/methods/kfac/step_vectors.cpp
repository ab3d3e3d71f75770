#include "methods/kfac/step_vectors.hpp"

#include "algebra/parameter_kernel.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct GatherLayer {
  using Scalar = T;
  static constexpr int operands = 6;
  GradientFilter<T> filter;
  bool active;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& g, T& previous, T& start, T x, T gradient,
                                              T velocity) const {
    const T filtered = filter(gradient);
    g = active ? filtered : T(0);
    previous = active ? velocity : T(0);
    start = x;
  }
};

template <class T>
struct MoveLayer {
  using Scalar = T;
  static constexpr int operands = 5;
  T a, b, lower, upper;
  bool keeps;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T& velocity, T start, T v, T previous) const {
    const T delta = a * v + b * previous;
    const T kept = keeps ? delta : velocity;
    x = clamp(start + delta, lower, upper);
    velocity = kept;
  }
};

double relative_rate(const StepContext& context, const ParameterStep& parameter) {
  if (!parameter.active) return 0;
  const double shared = context.recipe->lr_after(context.step);
  const double own = parameter.recipe->lr_after(context.step);
  if (shared == 0 && own != 0)
    refuse_step(ErrorCode::invalid_option, context.step,
                "a layer's own \"lr\" scales the optimizer's, which is 0 in this step");
  return own == shared ? 1 : own / shared;
}

template <class T>
class StepVectorsOf final : public StepVectors {
 public:
  StepVectorsOf(const Executor& executor, const Batch& batch, const Preconditioner& layout)
      : StepVectors(executor,
                    executor.allocate("talweg::kfac::scratch", batch.type,
                                      {vector_count, divide_up(layout.size(), 16) * 16}),
                    layout.size()),
        executor_(executor),
        parameters_(batch.parameters),
        gathers_(executor, length(parameters_)) {
    Sweep::Builder gathering;
    Sweep::Builder moving;
    Sweep::Builder scaling;
    Sweep::Builder squaring;
    for (const Piece& piece : batch.pieces) {
      const Shape& shape = batch.shapes[piece.owner];
      const auto flat = [&](Name name) {
        void* first = advance(data(name), batch.type, layout.offset_of(parameters_[piece.owner]));
        return slice(dense_tensor(first, batch.type, shape, executor.memory()),
                     {piece.offset, piece.values.shape});
      };
      gathering.add(piece.owner, {flat(gradient), flat(previous), flat(start), piece.values,
                                  piece.gradient, piece.state[0]});
      moving.add(piece.owner,
                 {piece.values, piece.state[0], flat(start), flat(preconditioned), flat(previous)});
      scaling.add(piece.owner, {flat(preconditioned), flat(preconditioned)});
      squaring.add(piece.owner, {flat(direction), flat(preconditioned)});
    }
    gathering_ = {executor, std::move(gathering)};
    mover_.emplace(executor, "talweg::kfac::update", parameters_,
                   Sweep(executor, std::move(moving)));
    scaler_ = {executor, "talweg::kfac::rates", batch.type, std::move(scaling),
               length(parameters_)};
    squarer_ = {executor, "talweg::kfac::rates", batch.type, std::move(squaring),
                length(parameters_)};
  }

  void gather(const StepContext& context) override {
    gathers_.fill([&](auto& writer) {
      for (const ParameterStep* parameter : parameters_)
        writer.add({{*parameter, context.clip_factor}, parameter->active});
    });
    for_each(executor_, gather_label_, gathering_, gathers_);
  }

  void apply_own_rates(const StepContext& context) override {
    has_own_rates_ = false;
    scaler_.scale([&](std::int64_t owner) -> std::optional<Scaling> {
      const double rate = relative_rate(context, *parameters_[owner]);
      if (rate == 1) return std::nullopt;
      has_own_rates_ = true;
      return Scaling{rate};
    });
    if (has_own_rates_) scaler_.run();
  }

  void queue_squared_size(const StepContext& context, double& result) override {
    if (!has_own_rates_) return queue_dot(preconditioned, gradient, result);
    squarer_.scale(
        [&](std::int64_t owner) { return Scaling{relative_rate(context, *parameters_[owner])}; });
    squarer_.run();
    queue_dot(direction, gradient, result);
  }

  void move(Step step, bool keeps) override {
    mover_->run([&](const ParameterStep& parameter) {
      return MoveLayer<T>{static_cast<T>(step.a), static_cast<T>(step.b),
                          static_cast<T>(parameter.lower), static_cast<T>(parameter.upper), keeps};
    });
  }

  void restore() override {
    constexpr T far = std::numeric_limits<T>::infinity();
    mover_->run([&](const ParameterStep&) { return MoveLayer<T>{0, 0, -far, far, false}; });
  }

 private:
  const Executor& executor_;
  const std::string gather_label_ = "talweg::kfac::gather";
  std::vector<ParameterStep*> parameters_;
  Sweep gathering_;
  Operations<GatherLayer<T>> gathers_;
  std::optional<ParameterKernel<MoveLayer<T>>> mover_;
  Copier scaler_, squarer_;
  bool has_own_rates_ = false;
};

}  // namespace

std::unique_ptr<StepVectors> StepVectors::make(const Executor& executor, const Batch& batch,
                                               const Preconditioner& layout) {
  if (batch.type == ScalarType::float32)
    return std::make_unique<StepVectorsOf<float>>(executor, batch, layout);
  return std::make_unique<StepVectorsOf<double>>(executor, batch, layout);
}

}  // namespace talweg::detail
