#pragma once

// What happens at a network's outputs: results are written, a loss is taken, and the cotangents
// that start a backward pass are set.

#include "network/strip.hpp"
#include "random/philox.hpp"

namespace talweg::detail {

/// A loss is handled as residuals r with slopes S = ∂r/∂(outputs), so that Sᵀr is its gradient and
/// SᵀS its Gauss-Newton matrix. `weights` has a row for each residual, and `seed` sets the outputs'
/// cotangents to Sᵀ·weights.
template <class T, class Crew>
struct StripObjective {
  using Index = std::int64_t;
  static constexpr int points = strip_points<T>;

  const Strip<T, Crew>& strip;
  const Job& job;
  T* weights;

  KOKKOS_FUNCTION int top() const { return strip.net.layers; }
  KOKKOS_FUNCTION int outputs() const { return strip.width(top()); }

  KOKKOS_FUNCTION void write_results() const {
    const double* mean = strip.net.output_mean;
    const double* scale = strip.net.output_scale;
    for (int term = 0; term < job.streams.terms; ++term) {
      const int stream = job.streams.stream_of_term[term];
      const T* from = strip.values(top(), stream);
      const double per_unit = 1 / strip.unit(stream);
      const double has_mean = stream == 0 ? 1 : 0;
      strip.visit(
          job.data, term * job.data.by_term, outputs(), [=](Index row, Index point, auto& entry) {
            entry = has_mean * mean[row] + per_unit * scale[row] * from[row * points + point];
          });
    }
  }

  /// Puts the residuals into `weights`. For the cross-entropy, those are the loss's derivatives by
  /// the logits. It adds each point's loss to its own place in `losses`.
  KOKKOS_FUNCTION void take_residuals(double* losses) const {
    T* const r = weights;
    if (strip.count < points) strip.clear(r, job.residuals * points);
    if (job.goal == Goal::cross_entropy) return take_cross_entropy(losses);
    if (job.goal == Goal::residuals) {
      strip.visit(job.data, 0, job.residuals,
                  [=](Index row, Index point, auto entry) { r[row * points + point] = entry; });
    } else {
      for (int term = 0; term < job.streams.terms; ++term) subtract_targets(term);
    }
    for (int row = 0; row < job.residuals; ++row) {
      const T* own = r + row * points;
      each_of(strip.crew, points, [=](Index p) { losses[p] += 0.5 * own[p] * own[p]; });
    }
  }

  /// Sets the cotangents to `factor` times the gradient of the points' losses.
  KOKKOS_FUNCTION void seed_gradient(double factor) const {
    if (job.goal != Goal::cotangents) return seed(factor);
    clear_cotangents();
    add_slopes(job.data, 0, nullptr, factor);
  }

  /// Sets them to the slopes of one residual.
  KOKKOS_FUNCTION void seed_residual(int residual, double factor) const {
    T* const w = weights;
    strip.crew.each(job.residuals, points,
                    [=](Index row, Index point) { w[row * points + point] = row == residual; });
    seed(factor);
  }

  /// Sets them to a c whose c·cᵀ has the Gauss-Newton matrix as its mean. An objective that is
  /// known only by its cotangents counts as squares of the standardized terms.
  KOKKOS_FUNCTION void seed_curvature() const {
    draw_signs();
    job.goal == Goal::cross_entropy ? seed_softmax_factor() : seed(1);
  }

  // The rest serves the functions above.

  KOKKOS_FUNCTION void clear_cotangents() const {
    strip.clear(strip.cotangents(top()), job.streams.count * strip.size(top()));
  }

  KOKKOS_FUNCTION void subtract_targets(int term) const {
    const int stream = job.streams.stream_of_term[term];
    T* const r = weights + term * strip.size(top());
    const T* y = strip.values(top(), stream);
    const double* mean = strip.net.output_mean;
    const double* scale = strip.net.output_scale;
    const double unit = strip.unit(stream);
    const double has_mean = stream == 0 ? 1 : 0;
    strip.visit(
        job.data, term * job.data.by_term, outputs(), [=](Index row, Index point, auto entry) {
          r[row * points + point] =
              y[row * points + point] - (entry - has_mean * mean[row]) * (unit / scale[row]);
        });
  }

  /// Unless the caller has given slopes, each standardized term of each output is a residual.
  KOKKOS_FUNCTION void seed(double factor) const {
    clear_cotangents();
    if (job.goal == Goal::residuals) {
      for (int row = 0; row < job.residuals; ++row)
        add_slopes(job.slopes, row * job.slopes.by_residual, weights + row * points, factor);
      return;
    }
    const auto own = static_cast<T>(factor);
    for (int term = 0; term < job.streams.terms; ++term) {
      T* const d = strip.cotangents(top(), job.streams.stream_of_term[term]);
      const T* w = weights + term * strip.size(top());
      each_of(strip.crew, strip.size(top()), [=](Index i) { d[i] += own * w[i]; });
    }
  }

  /// Adds derivatives by the caller's terms, each times its point's weight if there are any.
  KOKKOS_FUNCTION void add_slopes(const PointArray& slopes, Index offset, const T* by_point,
                                  double factor) const {
    const double* scale = strip.net.output_scale;
    for (int term = 0; term < job.streams.terms; ++term) {
      const int stream = job.streams.stream_of_term[term];
      T* const d = strip.cotangents(top(), stream);
      const double own = factor / strip.unit(stream);
      strip.visit(slopes, offset + term * slopes.by_term, outputs(),
                  [=](Index row, Index point, auto entry) {
                    const T weight = by_point != nullptr ? by_point[point] : T(1);
                    d[row * points + point] += weight * static_cast<T>(own * scale[row] * entry);
                  });
    }
  }

  /// The signs follow from a point's inputs and not from its place, so no rank count changes them.
  KOKKOS_FUNCTION void draw_signs() const {
    T* const w = weights;
    const int rows = job.residuals;
    const int count = strip.count;
    if (rows == 1) return each_of(strip.crew, points, [=](Index p) { w[p] = p < count; });
    const PointArray inputs = job.inputs;
    const int features = strip.width(0);
    const Index first = strip.first;
    const std::uint32_t key = job.probe_seed;
    strip.clear(w, rows * points);
    each_of(strip.crew, strip.count, [=](Index p) {
      double mixed = 0;
      for (int i = 0; i < features; ++i) mixed += inputs.number(first + p, i) * (1.1 + i);
      Words counter{};
      std::memcpy(&counter, &mixed, sizeof mixed);
      for (int row = 0; row < rows; ++row) {
        if (row % 128 == 0) counter = philox(counter, key, 0);
        w[row * points + p] = (counter.word[row % 128 / 32] >> (row % 32) & 1U) != 0 ? 1 : -1;
      }
    });
  }

  /// The probabilities of one point's classes. A single output is the logit of one class of two.
  struct Softmax {
    const T* logits;
    T shift, total = 0;

    KOKKOS_FUNCTION Softmax(const T* first, int classes)
        : logits(first), shift(classes == 1 ? T(0) : first[0]) {
      for (int k = 0; k < classes; ++k) shift = shift > logit(k) ? shift : logit(k);
      if (classes == 1) total = decay(shift);
      for (int k = 0; k < classes; ++k) total += decay(shift - logit(k));
    }

    KOKKOS_FUNCTION T logit(int k) const { return logits[k * points]; }
    KOKKOS_FUNCTION T operator()(int k) const { return decay(shift - logit(k)) / total; }
  };

  /// A target that is no class, or no probability, makes the loss NaN.
  KOKKOS_FUNCTION void take_cross_entropy(double* losses) const {
    T* const r = weights;
    const T* y = strip.values(top());
    const PointArray targets = job.data;
    const int classes = outputs();
    const Index first = strip.first;
    each_of(strip.crew, strip.count, [=](Index p) {
      const Softmax probability(y + p, classes);
      const bool is_index = targets.has_classes() && classes > 1;
      const double label = targets.number(first + p, 0);
      const auto target = [&](int k) -> double {
        return is_index ? label == k : targets.number(first + p, k);
      };
      double mass = classes == 1 ? 1 - label : 0;
      double loss = mass * probability.shift;
      bool is_valid = mass >= 0;
      for (int k = 0; k < classes; ++k) {
        mass += target(k);
        is_valid = is_valid && target(k) >= 0;
        loss += target(k) * (double{probability.shift} - probability.logit(k));
      }
      const double poison = is_valid && std::fabs(mass - 1) <= probability_slack ? 0 : NAN;
      for (int k = 0; k < classes; ++k)
        r[k * points + p] = static_cast<T>(mass * probability(k) - target(k) + poison);
      losses[p] += loss + mass * std::log(double{probability.total}) + poison;
    });
  }

  /// The Hessian of the cross-entropy is B·Bᵀ, with B = diag(√p) − p·√pᵀ.
  KOKKOS_FUNCTION void seed_softmax_factor() const {
    T* const d = strip.cotangents(top());
    const T* y = strip.values(top());
    const T* signs = weights;
    const int classes = outputs();
    each_of(strip.crew, points, [=](Index p) {
      const Softmax probability(y + p, classes);
      T along = 0;
      for (int k = 0; k < classes; ++k)
        along += d[k * points + p] = std::sqrt(probability(k)) * signs[k * points + p];
      for (int k = 0; k < classes; ++k) d[k * points + p] -= probability(k) * along;
      if (classes == 1) d[p] = signs[p] * std::sqrt(probability(0) * (1 - probability(0)));
    });
  }
};

}  // namespace talweg::detail
