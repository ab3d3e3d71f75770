#include "algebra/search_kernels.hpp"

#include <cfloat>

#include "core/hash.hpp"
#include "kernels/exact_sum.hpp"
#include "kernels/for_each.hpp"
#include "algebra/gradient_filter.hpp"
#include "algebra/search_state.hpp"

namespace talweg::detail {
namespace {

/// An entry near 0 has no size of its own, and takes a share of its parameter's: this one where its
/// step is judged, and the next in a relative H₀.
constexpr double least_judged_size = 1e-3, least_weighed_size = 1e-9;

/// A parameter's coefficients. Where it has no arrays of bounds, weights or scales, another array
/// stands in.
template <class T>
struct Entry {
  GradientFilter<T> filter;
  T least, most, step, other_step, max_step;
  double factor, largest;
  SearchPass pass;
  bool has_bounds, has_weights, has_scales, is_relative;

  KOKKOS_FORCEINLINE_FUNCTION T lower(T own) const { return has_bounds ? own : least; }
  KOKKOS_FORCEINLINE_FUNCTION T upper(T own) const { return has_bounds ? own : most; }
  KOKKOS_FORCEINLINE_FUNCTION T weighed(T value, T weight) const {
    return value / (has_weights ? weight : T(1));
  }

  KOKKOS_FORCEINLINE_FUNCTION double size_of(T x, double least_share) const {
    return at_least<double>(fabs(x), least_share * largest);
  }

  /// Rounding the sum must not take the entry beyond `max_step`.
  KOKKOS_FORCEINLINE_FUNCTION T moved(T x0, T d, T by, T l, T u) const {
    constexpr T precision = sizeof(T) == 4 ? FLT_EPSILON : DBL_EPSILON;
    const T room = at_least<T>((1 - 2 * precision) * max_step - precision * fabs(x0), 0);
    const T along = by == 0 ? T(0) : d;
    return clamp(x0 + clamp(by * along, -room, room), lower(l), upper(u));
  }

  /// `value`, or 0 if x is at a bound that `heading` points through.
  KOKKOS_FORCEINLINE_FUNCTION T unless_blocked(T value, T x, T heading, T l, T u) const {
    const T gap = heading < 0 ? x - lower(l) : upper(u) - x;
    return gap <= 0 ? T(0) : value;
  }
};

template <class T, int Operands>
struct Op : Entry<T> {
  using Scalar = T;
  static constexpr int operands = Operands;
};

template <class T>
struct Project : Op<T, 4> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T& moved, T l, T u) const {
    const T inside = clamp(x, this->lower(l), this->upper(u));
    moved = inside - x;
    x = inside;
  }
};

/// An entry that has stayed on a bound is left out of y, so that the pairs describe the Hessian of
/// the free entries.
template <class T>
struct Differ : Op<T, 10> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& s, T& y, T& work, T x, T stored, T x0, T g0, T d,
                                              T l, T u) const {
    const T kept = y;
    const T fresh = this->filter(stored);
    const bool recalls = this->pass == SearchPass::recall;
    const T g = recalls ? kept : fresh;
    const T room = at_most(x - this->lower(l), this->upper(u) - x);
    const T change = g - g0;
    const T change_at_rest = room <= 0 ? 0 * g : change;
    s = x - x0;
    const T paired = x == x0 ? change_at_rest : change;
    const T unless_probing = this->pass == SearchPass::keep ? g : paired;
    y = this->pass == SearchPass::probe ? kept : unless_probing;
    const T onward = this->unless_blocked(g, x, d, l, u) + 0 * g;  // with any NaN
    work = recalls ? g : onward;
  }
};

template <class T>
struct Accept : Op<T, 4> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x0, T& g0, T x, T stored) const {
    x0 = x;
    g0 = this->filter(stored);
  }
};

template <class T>
struct FreePart : Op<T, 7> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& work, T& projected, T x0, T g0, T l, T u,
                                              T weight) const {
    work = this->unless_blocked(g0, x0, -g0, l, u);
    projected = clamp(this->weighed(g0, weight), x0 - this->upper(u), x0 - this->lower(l)) + 0 * g0;
  }
};

template <class T>
struct AcceptAndFree : Op<T, 8> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x0, T& g0, T& work, T& projected, T x, T stored,
                                              T l, T u) const {
    const T g = this->filter(stored);
    x0 = x;
    g0 = g;
    FreePart<T>{{*this}}(work, projected, x, g, l, u, T(1));
  }
};

template <class T>
struct Weigh : Op<T, 5> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& to, T from, T x0, T weight, T scale) const {
    const double given = this->has_scales ? scale : T(1);
    const double own = this->size_of(x0, least_weighed_size);
    const double size = this->factor * (this->is_relative ? own : given);
    to = static_cast<T>(size * size * this->weighed(from, weight));
  }
};

template <class T>
struct Confine : Op<T, 5> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& d, T x0, T g0, T l, T u) const {
    const T free = this->unless_blocked(d, x0, d, l, u);
    const T unless_held = this->unless_blocked(free, x0, -g0, l, u);
    d = g0 == 0 ? free : unless_held;
  }
};

template <class T>
struct MoveAlong : Op<T, 5> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T x0, T d, T l, T u) const {
    x = this->moved(x0, d, this->step, l, u);
  }
};

/// The passes that few steps need, which share a kernel.
template <class T>
struct Survey : Op<T, 7> {
  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& work, T x0, T g0, T d, T l, T u, T scale) const {
    if (this->pass == SearchPass::gap) {
      work = this->moved(x0, d, this->step, l, u) - this->moved(x0, d, this->other_step, l, u);
    } else if (this->pass == SearchPass::marks) {
      const double x = this->moved(x0, d, this->step, l, u);
      work = static_cast<T>(1 + (mix(reinterpret_bits<std::uint64_t>(x + 0.0)) >> 46U));
    } else if (this->pass == SearchPass::widths) {
      work = this->upper(u) - this->lower(l);
    } else if (this->pass == SearchPass::scales) {
      work = this->has_scales ? scale : T(0);
    } else if (this->pass == SearchPass::over_scale) {
      work = this->has_scales ? d / scale : d;
    } else if (this->pass == SearchPass::over_value) {
      work = d == 0 ? d : static_cast<T>(d / this->size_of(x0, least_judged_size));
    } else {
      work = d == 0 ? d : sign(g0) * static_cast<T>(fabs(x0));
    }
  }
};

/// Numbers below 0 name what a Piece has beside its state.
enum Operand : std::int64_t {
  values = -1,
  stored = -2,
  lower = -3,
  upper = -4,
  weight = -5,
  scale = -6
};

/// One kind of pass, with a Sweep for each slot that it may work on.
template <class Operation>
struct Kernel {
  std::string label;
  std::vector<Sweep> sweeps;
  Operations<Operation> operations;

  Kernel(const Executor& executor, const Batch& batch, std::string_view name, std::int64_t slots,
         const std::function<std::vector<std::int64_t>(std::int64_t)>& operands)
      : label(kernel_label(batch, name)), operations(executor, length(batch.parameters)) {
    for (std::int64_t slot = 0; slot < slots; ++slot) {
      Sweep::Builder segments;
      for (const Piece& piece : batch.pieces) {
        const Tensor* others[] = {&piece.values, &piece.gradient, &piece.lower,
                                  &piece.upper,  &piece.weights,  &piece.scale};
        std::vector<Tensor> tensors;
        for (const std::int64_t k : operands(slot))
          tensors.push_back(k >= 0            ? piece.state[k]
                            : *others[-1 - k] ? *others[-1 - k]
                                              : piece.state[Vector::accepted]);
        segments.add(piece.owner, tensors);
      }
      sweeps.emplace_back(executor, std::move(segments));
    }
  }

  Kernel(const Executor& executor, const Batch& batch, std::string_view name,
         const std::vector<std::int64_t>& operands)
      : Kernel(executor, batch, name, 1, [&](std::int64_t) { return operands; }) {}
};

template <class T>
class PassesOf final : public Passes {
  using V = Vector;
  using List = std::vector<std::int64_t>;

 public:
  PassesOf(const Executor& executor, const Batch& batch, std::int64_t history)
      : executor_(executor),
        parameters_(batch.parameters),
        arrays_(parameters_.size()),
        project_(executor, batch, "project", {values, V::work, lower, upper}),
        project_accepted_(executor, batch, "project_accepted",
                          {V::accepted, V::work, lower, upper}),
        differ_(executor, batch, "differ", history,
                [](std::int64_t slot) {
                  return List{V::s(slot),  V::y(slot),  V::work,      values, stored,
                              V::accepted, V::gradient, V::direction, lower,  upper};
                }),
        accept_(executor, batch, "accept", {V::accepted, V::gradient, values, stored}),
        accept_recalled_(executor, batch, "accept_recalled",
                         {V::accepted, V::gradient, values, V::work}),
        accept_and_free_(
            executor, batch, "accept_and_free",
            {V::accepted, V::gradient, V::work, V::direction, values, stored, lower, upper}),
        look_(executor, batch, "look", {V::work, V::direction, values, stored}),
        free_part_(executor, batch, "free_part",
                   {V::work, V::direction, V::accepted, V::gradient, lower, upper, weight}),
        weigh_y_(executor, batch, "weigh_y", history,
                 [](std::int64_t slot) {
                   return List{V::direction, V::y(slot), V::accepted, weight, scale};
                 }),
        weigh_work_(executor, batch, "weigh_work",
                    {V::direction, V::work, V::accepted, weight, scale}),
        confine_(executor, batch, "confine",
                 {V::direction, V::accepted, V::gradient, lower, upper}),
        move_(executor, batch, "move", {values, V::accepted, V::direction, lower, upper}),
        survey_(executor, batch, "survey",
                {V::work, V::accepted, V::gradient, V::direction, lower, upper, scale}) {
    for (const Piece& piece : batch.pieces)
      arrays_[piece.owner] = {static_cast<bool>(piece.lower), static_cast<bool>(piece.weights),
                              static_cast<bool>(piece.scale)};
  }

  void run(SearchPass pass, const PassArguments& arguments, const Gauge* gauges) override {
    const auto with = [&](auto& kernel) { launch(kernel, pass, arguments, gauges); };
    switch (pass) {
      case SearchPass::project: return with(project_);
      case SearchPass::project_accepted: return with(project_accepted_);
      case SearchPass::look: return with(look_);
      case SearchPass::differ:
      case SearchPass::probe:
      case SearchPass::keep:
      case SearchPass::recall: return with(differ_);
      case SearchPass::accept: return with(accept_);
      case SearchPass::accept_recalled: return with(accept_recalled_);
      case SearchPass::free_part: return with(free_part_);
      case SearchPass::accept_and_free: return with(accept_and_free_);
      case SearchPass::weigh_y: return with(weigh_y_);
      case SearchPass::weigh_work: return with(weigh_work_);
      case SearchPass::confine: return with(confine_);
      case SearchPass::move: return with(move_);
      default: return with(survey_);
    }
  }

 private:
  /// Which of them a parameter has.
  struct Arrays {
    bool bounds, weights, scales;
  };

  static T narrowed(double value) {
    return static_cast<T>(std::min<double>(value, std::numeric_limits<T>::max()));
  }

  template <class Operation>
  void launch(Kernel<Operation>& kernel, SearchPass pass, const PassArguments& arguments,
              const Gauge* gauges) {
    kernel.operations.fill([&](auto& writer) {
      GradientFilter<T> filter;  // a recalled gradient has been through one already
      for (std::size_t i = 0; i < parameters_.size(); ++i) {
        const ParameterStep& parameter = *parameters_[i];
        const bool is_alike = i > 0 && parameter.recipe == parameters_[i - 1]->recipe &&
                              parameter.gradient_scale == parameters_[i - 1]->gradient_scale;
        if (!is_alike && pass != SearchPass::accept_recalled) filter = {parameter, 1};
        const Gauge& gauge = gauges[i];
        writer.add(
            {{{filter, static_cast<T>(parameter.lower), static_cast<T>(parameter.upper),
               narrowed(arguments.step), narrowed(arguments.other_step), narrowed(gauge.max_step),
               arguments.is_relative ? gauge.relative_factor : gauge.factor, gauge.largest, pass,
               arrays_[i].bounds, arrays_[i].weights, arrays_[i].scales, arguments.is_relative}}});
      }
    });
    for_each(executor_, kernel.label, kernel.sweeps[arguments.slot], kernel.operations);
  }

  const Executor& executor_;
  std::vector<ParameterStep*> parameters_;
  std::vector<Arrays> arrays_;
  Kernel<Project<T>> project_, project_accepted_;
  Kernel<Differ<T>> differ_;
  Kernel<Accept<T>> accept_, accept_recalled_;
  Kernel<AcceptAndFree<T>> accept_and_free_;
  Kernel<Accept<T>> look_;
  Kernel<FreePart<T>> free_part_;
  Kernel<Weigh<T>> weigh_y_, weigh_work_;
  Kernel<Confine<T>> confine_;
  Kernel<MoveAlong<T>> move_;
  Kernel<Survey<T>> survey_;
};

}  // namespace

std::unique_ptr<Passes> make_passes(const Executor& executor, const Batch& batch,
                                    std::int64_t history) {
  return with_real_type(batch.type, [&](auto zero) -> std::unique_ptr<Passes> {
    return std::make_unique<PassesOf<decltype(zero)>>(executor, batch, history);
  });
}

}  // namespace talweg::detail
