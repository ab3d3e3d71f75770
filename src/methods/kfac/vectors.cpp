#include "methods/kfac/vectors.hpp"

#include "dense/basics.hpp"
#include "dense/loops.hpp"
#include "kernels/for_each.hpp"
#include "methods/gradient_filter.hpp"
#include "methods/schedule.hpp"

namespace talweg::detail {
namespace {

template <class T>
struct Gather {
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
struct Move {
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

template <class T>
double dot_of(Worker& worker, Matrices<T> x, Matrices<T> y) {
  const Worker::Frame frame(worker);
  const Numbers total = worker.numbers(1);
  sum(
      worker, total, x,
      KOKKOS_LAMBDA(Index b, Index, Index i) { return double{x(b, i)} * y(b, i); });
  return *worker.read(total);
}

template <class T>
void combine_into(Worker& worker, Matrices<T> to, T a, Matrices<T> x, T c, Matrices<T> y) {
  each(
      worker, to, KOKKOS_LAMBDA(Index b, Index, Index i) { to(b, i) = a * x(b, i) + c * y(b, i); });
}

double relative_rate(const StepContext& context, const Turn& turn) {
  if (!turn.active) return 0;
  const double shared = scheduled_lr(*context.settings, context.step);
  const double own = scheduled_lr(turn.recipe->settings, context.step);
  if (shared == 0 && own != 0)
    refuse_step(ErrorCode::invalid_option, context.step,
                "a layer's own \"lr\" scales the optimizer's, which is 0 in this step");
  return own == shared ? 1 : own / shared;
}

template <class T>
class VectorsOf final : public LayerVectors {
 public:
  VectorsOf(const Executor& executor, const Batch& batch, const Preconditioner& layout)
      : executor_(executor),
        turns_(batch.turns),
        all_(executor.allocate("talweg::kfac::scratch", batch.type,
                               {vector_count, divide_up(layout.size(), 16) * 16})),
        size_(layout.size()),
        worker_(executor, Worker::Mode::launching, true, "talweg::kfac::vectors",
                {{small_needs(1, size_)}}),
        gathers_(executor, length(turns_)),
        moves_(executor, length(turns_)) {
    fill(executor, all_, 0);
    Sweep::Builder gathering;
    Sweep::Builder moving;
    Sweep::Builder scaling;
    Sweep::Builder squaring;
    for (const Piece& piece : batch.pieces) {
      const Shape& shape = batch.shapes[piece.owner];
      const auto flat = [&](Name name) {
        void* first = advance(data(name), batch.type, layout.offset_of(turns_[piece.owner]));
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
    moving_ = {executor, std::move(moving)};
    scaler_ = {executor, "talweg::kfac::rates", batch.type, std::move(scaling), length(turns_)};
    squarer_ = {executor, "talweg::kfac::rates", batch.type, std::move(squaring), length(turns_)};
  }

  void* data(Name name) const override {
    return advance(all_.data, all_.type, name * all_.shape[1]);
  }

  void gather(const StepContext& context) override {
    gathers_.fill([&](auto& writer) {
      for (const Turn* turn : turns_) writer.add({{*turn, context.clip_factor}, turn->active});
    });
    for_each(executor_, gather_label_, gathering_, gathers_);
  }

  void apply_own_rates(const StepContext& context) override {
    has_own_rates_ = false;
    scaler_.scale([&](std::int64_t owner) -> std::optional<Scaling> {
      const double rate = relative_rate(context, *turns_[owner]);
      if (rate == 1) return std::nullopt;
      has_own_rates_ = true;
      return Scaling{rate};
    });
    if (has_own_rates_) scaler_.run();
  }

  double squared_size(const StepContext& context) override {
    if (!has_own_rates_) return dot(preconditioned, gradient);
    squarer_.scale(
        [&](std::int64_t owner) { return Scaling{relative_rate(context, *turns_[owner])}; });
    squarer_.run();
    return dot(direction, gradient);
  }

  double dot(Name first, Name second) override {
    return dot_of(worker_, vector(first), vector(second));
  }

  void combine(Step step) override {
    combine_into(worker_, vector(direction), static_cast<T>(step.a), vector(preconditioned),
                 static_cast<T>(step.b), vector(previous));
  }

  void move(Step step, bool keeps) override {
    fill_by_turn(moves_, turns_, [&](const Turn& turn) {
      return Move<T>{static_cast<T>(step.a), static_cast<T>(step.b), static_cast<T>(turn.lower),
                     static_cast<T>(turn.upper), keeps};
    });
    for_each(executor_, move_label_, moving_, moves_);
  }

  void restore() override {
    constexpr T far = std::numeric_limits<T>::infinity();
    fill_by_turn(moves_, turns_, [&](const Turn&) { return Move<T>{0, 0, -far, far, false}; });
    for_each(executor_, move_label_, moving_, moves_);
  }

 private:
  Matrices<T> vector(Name name) const { return {{1, 1, size_}, static_cast<T*>(data(name))}; }

  const Executor& executor_;
  const std::string gather_label_ = "talweg::kfac::gather", move_label_ = "talweg::kfac::update";
  std::vector<Turn*> turns_;
  Tensor all_;
  std::int64_t size_;
  Worker worker_;
  Sweep gathering_, moving_;
  Operations<Gather<T>> gathers_;
  Operations<Move<T>> moves_;
  Copier scaler_, squarer_;
  bool has_own_rates_ = false;
};

}  // namespace

std::unique_ptr<LayerVectors> LayerVectors::make(const Executor& executor, const Batch& batch,
                                                 const Preconditioner& layout) {
  if (batch.type == ScalarType::float32)
    return std::make_unique<VectorsOf<float>>(executor, batch, layout);
  return std::make_unique<VectorsOf<double>>(executor, batch, layout);
}

}  // namespace talweg::detail
