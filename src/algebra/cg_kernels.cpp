#include "algebra/cg_kernels.hpp"

#include "algebra/entry_kernel.hpp"

namespace talweg::detail {

/// The kernels for the parameters of one Batch.
class CgKernels::OfBatch {
 public:
  virtual ~OfBatch() = default;
  virtual void run(CgPass pass, const CgArguments& arguments) = 0;
};

namespace {

/// How far an entry's bounds let it move, down and up.
template <class T>
struct Room {
  T below, above;

  KOKKOS_FORCEINLINE_FUNCTION T gap(T p, T heading) const {
    return heading < 0 ? p - below : above - p;
  }
};

template <class T>
struct CgCoefficients : EntryGeometry<T> {
  using Scalar = T;
  T radius, step, product_step, keep, gain;
  Choice<T> releases, has_step, has_keep;

  /// The room is a little too wide, so that an entry that uses it up lands exactly on its bound.
  KOKKOS_FORCEINLINE_FUNCTION Room<T> room_at(T x0, T l, T u) const {
    constexpr T wider = 1 + 4 * epsilon_of<T>;
    return {wider * (this->lower(l) - x0), wider * (this->upper(u) - x0)};
  }

  /// Returns `value` if the entry is free, and otherwise 0.
  KOKKOS_FORCEINLINE_FUNCTION T if_free(T value, T p, T r, Room<T> room) const {
    const T gap = releases(room.gap(p, -r), at_most(p - room.below, room.above - p));
    return gap <= 0 ? T(0) : value;
  }

  /// The most that the trust region and `max_step` let an entry move.
  KOKKOS_FORCEINLINE_FUNCTION T limit(T scale) const {
    return at_most(radius * this->has_scales(scale, 1), this->max_step);
  }
};

template <class T>
struct AdvanceCg : CgCoefficients<T> {
  static constexpr int operands = 12;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& solution, T& residual, T& free_residual, T& z,
                                              T& work, T& product, T d, T x0, T l, T u, T weight,
                                              T scale) const {
    const Room<T> room = this->room_at(x0, l, u);
    const T before = solution;
    const T move = this->step * this->has_step(d, 0);
    const T h_d = this->has_step(product, 0);
    // A move that ends within rounding of a bound ends on it.
    const T bound = move < 0 ? room.below : room.above;
    const bool arrives = room.gap(before + move, move) < 4 * epsilon_of<T> * fabs(move);
    const T p = arrives ? bound : before + move;
    const T r = residual + this->product_step * h_d;
    const T free = this->if_free(r, p, r, room);
    const T not_held = room.gap(p, -r) <= 0 ? T(0) : r;
    solution = p;
    residual = r;
    free_residual = free;
    z = this->times_metric(free, x0, weight, scale);
    work = this->times_metric(not_held - free, x0, weight, scale);
    product = this->if_free(h_d, p, r, room);
  }
};

template <class T>
struct Conjugate : CgCoefficients<T> {
  static constexpr int operands = 10;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& conjugate, T& over_bounds, T& over_trust, T z, T p,
                                              T r, T x0, T l, T u, T scale) const {
    const Room<T> room = this->room_at(x0, l, u);
    const T kept = this->keep * this->has_keep(conjugate, 0);
    const T next = this->if_free(kept - this->gain * z, p, r, room);
    const T gap = room.gap(p, next);
    const T d = gap <= 0 ? T(0) : next;
    const T limit = this->limit(scale);
    const T trust_gap = at_least(limit - sign(d) * p, epsilon_of<T> * limit);
    const T nearest = gap <= 0 ? T(1) : at_most(gap, trust_gap);
    const T ratio = d / nearest;
    conjugate = d;
    over_bounds = gap <= trust_gap ? ratio : T(0);
    over_trust = gap <= trust_gap ? 0 * d : ratio;  // 0·d lets a NaN through
  }
};

template <class T>
struct ProjectCg : CgCoefficients<T> {
  static constexpr int operands = 6;

  KOKKOS_FORCEINLINE_FUNCTION void operator()(T& d, T p, T x0, T l, T u, T scale) const {
    const Room<T> room = this->room_at(x0, l, u);
    const T limit = this->limit(scale);
    d = clamp(this->step * d, at_least(room.below, -limit) - p, at_most(room.above, limit) - p);
  }
};

template <class T>
class CgKernelsOf final : public CgKernels::OfBatch {
  using V = CgVector;
  using O = Operand;

 public:
  CgKernelsOf(const Executor& executor, const Batch& batch, const ParameterMetric* metrics)
      : parameters_(batch.parameters),
        metrics_(metrics),
        advance_(
            executor, batch, "advance",
            {V::step, V::residual, V::free_residual, V::scaled_residual, Vector::work, V::product,
             V::conjugate, Vector::accepted, O::lower, O::upper, O::weight, O::scale}),
        conjugate_(executor, batch, "conjugate",
                   {V::conjugate, Vector::work, V::free_residual, V::scaled_residual, V::step,
                    V::residual, Vector::accepted, O::lower, O::upper, O::scale}),
        project_(executor, batch, "project_step",
                 {V::conjugate, V::step, Vector::accepted, O::lower, O::upper, O::scale}) {}

  void run(CgPass pass, const CgArguments& arguments) override {
    const auto coefficients = [&](std::int64_t i) {
      const ParameterMetric& metric = metrics_[i];
      return CgCoefficients<T>{
          {*parameters_[i], metric, arguments.is_relative},
          narrowed<T>(arguments.radius * (metric.has_scales ? 1 : metric.typical)),
          narrowed<T>(arguments.step),
          narrowed<T>(arguments.step * arguments.product_factor),
          narrowed<T>(arguments.keep),
          narrowed<T>(arguments.gain),
          arguments.releases,
          arguments.step != 0,
          arguments.keep != 0};
    };
    if (pass == CgPass::advance) advance_.run(coefficients);
    if (pass == CgPass::conjugate) conjugate_.run(coefficients);
    if (pass == CgPass::project) project_.run(coefficients);
  }

 private:
  std::vector<ParameterStep*> parameters_;
  const ParameterMetric* metrics_;
  EntryKernel<AdvanceCg<T>> advance_;
  EntryKernel<Conjugate<T>> conjugate_;
  EntryKernel<ProjectCg<T>> project_;
};

}  // namespace

CgKernels::CgKernels(const Executor& executor, const std::vector<Batch>& batches,
                     const std::vector<ParameterMetric>& metrics) {
  const ParameterMetric* first = metrics.data();
  for (const Batch& batch : batches) {
    with_real_type(batch.type, [&](auto zero) {
      batches_.push_back(std::make_unique<CgKernelsOf<decltype(zero)>>(executor, batch, first));
    });
    first += batch.parameters.size();
  }
}

CgKernels::~CgKernels() = default;

void CgKernels::run(CgPass pass, const CgArguments& arguments) {
  for (const auto& batch : batches_) batch->run(pass, arguments);
}

}  // namespace talweg::detail
