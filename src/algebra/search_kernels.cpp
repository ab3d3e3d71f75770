#include "algebra/search_kernels.hpp"

#include "algebra/entry_kernel.hpp"
#include "algebra/gradient_filter.hpp"
#include "core/hash.hpp"

namespace talweg::detail {

/// The kernels for the parameters of one Batch.
class SearchKernels::OfBatch {
 public:
  virtual ~OfBatch() = default;
  virtual void run(SearchPass pass, const PassArguments& arguments) = 0;
};

namespace {

// In the kernels, x0 and g0 are the accepted point and its gradient, d is the direction, and l and
// u are the bounds.
template <class T>
struct SearchCoefficients : EntryGeometry<T> {
  using Scalar = T;
  GradientFilter<T> filter;
  T step, other_step;
  SearchPass pass{};
  Choice<T> recalls{pass == SearchPass::recall_gradient}, keeps{pass == SearchPass::keep_gradient},
      leaves_y{pass == SearchPass::set_step};

  /// Returns x0 + by·d within the bounds. Rounding the sum must not take it beyond `max_step`.
  KOKKOS_FORCEINLINE_FUNCTION T moved(T x0, T d, T by, T l, T u) const {
    constexpr T precision = epsilon_of<T>;
    const T room = at_least<T>((1 - 2 * precision) * this->max_step - precision * fabs(x0), 0);
    const T along = by == 0 ? T(0) : d;
    return clamp(x0 + clamp(by * along, -room, room), this->lower(l), this->upper(u));
  }
};

template <class T>
struct Project : SearchCoefficients<T> {
  static constexpr int operands = 4;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T& moved, T l, T u) const {
    const T inside = clamp(x, this->lower(l), this->upper(u));
    moved = inside - x;
    x = inside;
  }
};

/// An entry that has stayed on a bound is left out of y, so that the pairs describe the Hessian of
/// the free entries.
template <class T>
struct SetPair : SearchCoefficients<T> {
  static constexpr int operands = 10;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& s, T& y, T& work, T x, T stored, T x0, T g0, T d,
                                              T l, T u) const {
    const T kept = y;
    const T fresh = this->filter(stored);
    const T g = this->recalls(kept, fresh);
    const T room = at_most(x - this->lower(l), this->upper(u) - x);
    const T change = g - g0;
    const T change_at_rest = room <= 0 ? 0 * g : change;
    s = x - x0;
    const T paired = x == x0 ? change_at_rest : change;
    const T unless_left_alone = this->keeps(g, paired);
    y = this->leaves_y(kept, unless_left_alone);
    const T onward = this->unless_blocked(g, x, d, l, u) + 0 * g;  // 0·g lets a NaN through
    work = this->recalls(g, onward);
  }
};

template <class T>
struct Accept : SearchCoefficients<T> {
  static constexpr int operands = 4;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x0, T& g0, T x, T stored) const {
    x0 = x;
    g0 = this->filter(stored);
  }
};

template <class T>
struct FreePart : SearchCoefficients<T> {
  static constexpr int operands = 7;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& work, T& projected, T x0, T g0, T l, T u,
                                              T weight) const {
    work = this->unless_blocked(g0, x0, -g0, l, u);
    projected =
        clamp(this->over_weight(g0, weight), x0 - this->upper(u), x0 - this->lower(l)) + 0 * g0;
  }
};

template <class T>
struct AcceptAndFree : SearchCoefficients<T> {
  static constexpr int operands = 8;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x0, T& g0, T& work, T& projected, T x, T stored,
                                              T l, T u) const {
    const T g = this->filter(stored);
    x0 = x;
    g0 = g;
    FreePart<T>{*this}(work, projected, x, g, l, u, T(1));
  }
};

template <class T>
struct ApplyMetric : SearchCoefficients<T> {
  static constexpr int operands = 5;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& to, T from, T x0, T weight, T scale) const {
    to = this->times_metric(from, x0, weight, scale);
  }
};

template <class T>
struct Confine : SearchCoefficients<T> {
  static constexpr int operands = 5;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& d, T x0, T g0, T l, T u) const {
    const T free = this->unless_blocked(d, x0, d, l, u);
    const T unless_held = this->unless_blocked(free, x0, -g0, l, u);
    d = g0 == 0 ? free : unless_held;
  }
};

template <class T>
struct MoveAlong : SearchCoefficients<T> {
  static constexpr int operands = 5;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& x, T x0, T d, T l, T u) const {
    x = this->moved(x0, d, this->step, l, u);
  }
};

/// The passes that few steps need share this kernel, which keeps the compile time down.
template <class T>
struct RarePasses : SearchCoefficients<T> {
  static constexpr int operands = 7;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& work, T x0, T g0, T d, T l, T u, T scale) const {
    if (this->pass == SearchPass::gap) {
      work = this->moved(x0, d, this->step, l, u) - this->moved(x0, d, this->other_step, l, u);
    } else if (this->pass == SearchPass::hashes) {
      const double x = this->moved(x0, d, this->step, l, u);
      work = static_cast<T>(1 + (mix(reinterpret_bits<std::uint64_t>(x + 0.0)) >> 46U));
    } else if (this->pass == SearchPass::widths) {
      work = this->upper(u) - this->lower(l);
    } else if (this->pass == SearchPass::scales) {
      work = this->has_scales(scale, 0);
    } else if (this->pass == SearchPass::over_scale) {
      work = d / this->has_scales(scale, 1);
    } else if (this->pass == SearchPass::over_value) {
      // An entry near 0 has no size of its own, so it takes a share of its parameter's largest.
      work = d == 0 ? d : static_cast<T>(d / at_least<double>(fabs(x0), 1e-3 * this->largest));
    } else {
      work = d == 0 ? d : sign(g0) * static_cast<T>(fabs(x0));
    }
  }
};

template <class T>
class SearchKernelsOf final : public SearchKernels::OfBatch {
  using V = Vector;
  using O = Operand;
  using List = std::vector<std::int64_t>;

 public:
  SearchKernelsOf(const Executor& executor, const Batch& batch, const ParameterMetric* metrics,
                  std::int64_t slots)
      : parameters_(batch.parameters),
        metrics_(metrics),
        project_(executor, batch, "project", {O::values, V::work, O::lower, O::upper}),
        project_accepted_(executor, batch, "project_accepted",
                          {V::accepted, V::work, O::lower, O::upper}),
        set_pair_(executor, batch, "set_pair", slots,
                  [](std::int64_t slot) {
                    return List{V::s(slot),         V::y(slot),  V::work,     O::values,
                                O::stored_gradient, V::accepted, V::gradient, V::direction,
                                O::lower,           O::upper};
                  }),
        accept_(executor, batch, "accept",
                {V::accepted, V::gradient, O::values, O::stored_gradient}),
        accept_recalled_(executor, batch, "accept_recalled",
                         {V::accepted, V::gradient, O::values, V::work}),
        copy_evaluation_(executor, batch, "copy_evaluation",
                         {V::work, V::direction, O::values, O::stored_gradient}),
        accept_and_free_(executor, batch, "accept_and_free",
                         {V::accepted, V::gradient, V::work, V::direction, O::values,
                          O::stored_gradient, O::lower, O::upper}),
        free_part_(
            executor, batch, "free_part",
            {V::work, V::direction, V::accepted, V::gradient, O::lower, O::upper, O::weight}),
        scale_y_(executor, batch, "scale_y", slots,
                 [](std::int64_t slot) {
                   return List{V::direction, V::y(slot), V::accepted, O::weight, O::scale};
                 }),
        scale_work_(executor, batch, "scale_work",
                    {V::direction, V::work, V::accepted, O::weight, O::scale}),
        confine_(executor, batch, "confine",
                 {V::direction, V::accepted, V::gradient, O::lower, O::upper}),
        move_(executor, batch, "move", {O::values, V::accepted, V::direction, O::lower, O::upper}),
        rare_passes_(
            executor, batch, "measure",
            {V::work, V::accepted, V::gradient, V::direction, O::lower, O::upper, O::scale}) {}

  void run(SearchPass pass, const PassArguments& arguments) override {
    const auto coefficients = [&](std::int64_t i) {
      const ParameterStep& parameter = *parameters_[i];
      // A recalled gradient has been through the filter already.
      const auto filter = pass == SearchPass::accept_recalled ? GradientFilter<T>()
                                                              : GradientFilter<T>(parameter, 1);
      return SearchCoefficients<T>{{parameter, metrics_[i], arguments.is_relative},
                                   filter,
                                   narrowed<T>(arguments.step),
                                   narrowed<T>(arguments.other_step),
                                   pass};
    };
    const auto with = [&](auto& kernel) { kernel.run(coefficients, arguments.slot); };
    switch (pass) {
      case SearchPass::project: return with(project_);
      case SearchPass::project_accepted: return with(project_accepted_);
      case SearchPass::copy_evaluation: return with(copy_evaluation_);
      case SearchPass::set_pair:
      case SearchPass::set_step:
      case SearchPass::keep_gradient:
      case SearchPass::recall_gradient: return with(set_pair_);
      case SearchPass::accept: return with(accept_);
      case SearchPass::accept_recalled: return with(accept_recalled_);
      case SearchPass::free_part: return with(free_part_);
      case SearchPass::accept_and_free: return with(accept_and_free_);
      case SearchPass::scale_y: return with(scale_y_);
      case SearchPass::scale_work: return with(scale_work_);
      case SearchPass::confine: return with(confine_);
      case SearchPass::move: return with(move_);
      default: return with(rare_passes_);
    }
  }

 private:
  std::vector<ParameterStep*> parameters_;
  const ParameterMetric* metrics_;
  EntryKernel<Project<T>> project_, project_accepted_;
  EntryKernel<SetPair<T>> set_pair_;
  EntryKernel<Accept<T>> accept_, accept_recalled_, copy_evaluation_;
  EntryKernel<AcceptAndFree<T>> accept_and_free_;
  EntryKernel<FreePart<T>> free_part_;
  EntryKernel<ApplyMetric<T>> scale_y_, scale_work_;
  EntryKernel<Confine<T>> confine_;
  EntryKernel<MoveAlong<T>> move_;
  EntryKernel<RarePasses<T>> rare_passes_;
};

}  // namespace

SearchKernels::SearchKernels(const Executor& executor, const std::vector<Batch>& batches,
                             std::int64_t slots) {
  for (const Batch& batch : batches)
    parameters_.insert(parameters_.end(), batch.parameters.begin(), batch.parameters.end());
  metrics_.resize(parameters_.size());
  ParameterMetric* metrics = metrics_.data();
  for (const Batch& batch : batches) {
    for (const Piece& piece : batch.pieces) {
      metrics[piece.owner].has_bounds = static_cast<bool>(piece.lower);
      metrics[piece.owner].has_weights = static_cast<bool>(piece.weights);
      metrics[piece.owner].has_scales = static_cast<bool>(piece.scale);
    }
    with_real_type(batch.type, [&](auto zero) {
      batches_.push_back(
          std::make_unique<SearchKernelsOf<decltype(zero)>>(executor, batch, metrics, slots));
    });
    metrics += batch.parameters.size();
  }
}

SearchKernels::~SearchKernels() = default;

void SearchKernels::run(SearchPass pass, const PassArguments& arguments) {
  for (const auto& batch : batches_) batch->run(pass, arguments);
}

}  // namespace talweg::detail
