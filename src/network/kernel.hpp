#pragma once

// A network's one kernel. It takes each strip from the inputs to whatever the job wants.

#include "network/objective.hpp"

namespace talweg::detail {

template <class T>
struct NetworkKernel {
  using Index = std::int64_t;
  static constexpr int points = strip_points<T>;

  NetworkArrays net;
  Job job;
  StripLayout layout;
  int tile;                          ///< the strips whose gradient is summed together
  Index weight_count, factor_count;  ///< the sums that this job wants of each kind
  Index workers = 1;
  T *scratch = nullptr, *gradient = nullptr;
  double* losses = nullptr;

  // A worker's memory holds its points' losses, its residuals, its strips and its sums.
  static constexpr Index loss_rows = is_single<T> ? 2 : 1;
  KOKKOS_FUNCTION Index rows_before_sums() const {
    return loss_rows + job.residuals + tile * layout.rows();
  }
  KOKKOS_FUNCTION Index worker_size() const {
    return (rows_before_sums() + (factor_count + weight_count) / points + 1) * points;
  }
  KOKKOS_FUNCTION T* factors_of(Index worker) const {
    return scratch + worker * worker_size() + rows_before_sums() * points;
  }

  /// The first worker adds to the network's own gradient.
  KOKKOS_FUNCTION T* gradient_of(Index worker) const {
    return worker == 0 ? gradient : factors_of(worker) + factor_count;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    work(DeviceCrew{team}, team.league_rank());
  }

  template <class Crew>
  KOKKOS_FUNCTION void work(const Crew& crew, Index worker) const {
    T* const own = scratch + worker * worker_size();
    auto* const point_losses = reinterpret_cast<double*>(own);
    T* const residuals = own + loss_rows * points;
    T* const factors = factors_of(worker);
    T* const sum = gradient_of(worker);
    each_of(crew, points, [=](Index p) { point_losses[p] = 0; });
    each_of(crew, static_cast<int>(factor_count), [=](Index i) { factors[i] = 0; });
    if (worker > 0 || !job.adds)
      each_of(crew, static_cast<int>(weight_count), [=](Index i) { sum[i] = 0; });

    const Index all = (job.count + points - 1) / points;
    const Index end = all * (worker + 1) / workers;
    for (Index next = all * worker / workers; next < end; next += tile) {
      const int strips = static_cast<int>(end - next < tile ? end - next : tile);
      const auto strip = [&](int k) {
        const Index first = (next + k) * points;
        T* const memory = residuals + (job.residuals + k * layout.rows()) * points;
        const int count = static_cast<int>(job.count - first < points ? job.count - first : points);
        return Strip<T, Crew>{crew, net, job.streams, layout, memory, first, count};
      };
      for (int k = 0; k < strips && job.wants_factors; ++k) find_curvature(strip(k), residuals);
      if (job.wants_factors) strip(0).add_factors(factors, strips);
      for (int k = 0; k < strips; ++k) treat(strip(k), residuals, point_losses);
      if (job.wants_gradient) strip(0).add_gradient(sum, strips);
    }
    double* const total = losses + worker;
    each_of(crew, 1, [=](Index) {
      double added = 0;
      for (int p = 0; p < points; ++p) added += point_losses[p];
      *total = added;
    });
  }

  template <class Crew>
  KOKKOS_FUNCTION void find_curvature(const Strip<T, Crew>& strip, T* signs) const {
    strip.forward(job.inputs);
    StripObjective<T, Crew>{strip, job, signs}.seed_curvature();
    strip.backward();
    strip.clear_spare_places();
  }

  template <class Crew>
  KOKKOS_FUNCTION void treat(const Strip<T, Crew>& strip, T* residuals,
                             double* point_losses) const {
    const StripObjective<T, Crew> objective{strip, job, residuals};
    if (!job.wants_factors && (job.goal != Goal::residuals || job.goes_back()))
      strip.forward(job.inputs);
    if (job.goal == Goal::results) return objective.write_results();
    for (int residual = 0; job.jacobian != nullptr && residual < job.residuals; ++residual) {
      objective.seed_residual(residual, job.row_factor);
      strip.backward();
      write_jacobian(strip, residual);
    }
    if (job.goal != Goal::cotangents) objective.take_residuals(point_losses);
    if (job.rows != nullptr) write_residuals(strip, residuals);
    if (!job.wants_gradient) return;
    // The pass for the factors has already found the slopes of a single residual.
    const bool is_least_squares = job.goal == Goal::squares || job.goal == Goal::residuals;
    if (job.wants_factors && is_least_squares && job.residuals == 1)
      return strip.scale_cotangents(residuals, static_cast<T>(job.factor));
    objective.seed_gradient(job.factor);
    strip.backward();
    if (job.input_cotangents.is_given()) write_input_cotangents(strip);
  }

  template <class Crew>
  KOKKOS_FUNCTION void write_input_cotangents(const Strip<T, Crew>& strip) const {
    strip.pull_through_weights(0, 0);
    const T* d = strip.cotangents(0);
    const double* scale = net.input_scale;
    strip.visit(job.input_cotangents, 0, strip.width(0), [=](Index row, Index point, auto& entry) {
      entry = d[row * points + point] * (1 / scale[row]);
    });
  }

  template <class Crew>
  KOKKOS_FUNCTION void write_residuals(const Strip<T, Crew>& strip, const T* residuals) const {
    T* const to = static_cast<T*>(job.rows) + strip.first;
    const Index count = job.count;
    const auto factor = static_cast<T>(job.row_factor);
    strip.crew.each(job.residuals, strip.count, [=](Index row, Index point) {
      to[row * count + point] = factor * residuals[row * points + point];
    });
  }

  /// A point's derivative by a weight adds up its streams. Only the values have a bias.
  template <class Crew>
  KOKKOS_FUNCTION void write_jacobian(const Strip<T, Crew>& strip, int residual) const {
    const Index stride = job.column_stride;
    T* const rows = static_cast<T*>(job.jacobian) + residual * job.count + strip.first;
    for (int level = 1; level <= net.layers; ++level) {
      const int depth = strip.width(level - 1);
      T* to = rows + net.levels[level].first_weight * stride;
      for (int neuron = 0; neuron < strip.width(level); ++neuron, to += depth * stride) {
        for (int s = 0; s < job.streams.count; ++s) {
          const T* d = strip.cotangents(level, s) + neuron * points;
          const T* a = strip.values(level - 1, s);
          strip.crew.each(depth, strip.count, [=](Index i, Index p) {
            to[i * stride + p] = (s == 0 ? T(0) : to[i * stride + p]) + d[p] * a[i * points + p];
          });
        }
      }
      const T* d = strip.cotangents(level);
      strip.crew.each(strip.width(level), strip.count,
                      [=](Index i, Index p) { to[i * stride + p] = d[i * points + p]; });
    }
  }
};

}  // namespace talweg::detail
