#pragma once

// A strip of points on its way through all layers, and back. With z = W·a + b before an activation
// σ, the streams of first and second derivatives by inputs i and j go on as
//   aᵢ = σ′·zᵢ,   aᵢⱼ = σ′·zᵢⱼ + σ″·zᵢ·zⱼ.
// They are derivatives by the standardized inputs, so that all streams are of a similar size.

#include "network/crews.hpp"
#include "network/job.hpp"

namespace talweg::detail {

/// How a strip's scratch memory is laid out. Each level has some slots, and each slot has a row for
/// every neuron.
struct StripLayout {
  int streams;
  bool goes_back;
  std::int64_t neurons, widest;

  /// For each stream there are a, z, and on the way back the cotangent. σ′ takes the place of the
  /// value's z, and σ″ and σ‴ have their own.
  KOKKOS_FUNCTION int slots() const { return streams > 1 ? 3 * streams + 2 : goes_back ? 3 : 1; }

  /// A pass that only goes forwards reuses two levels, which then stay in the cache.
  KOKKOS_FUNCTION std::int64_t rows() const { return slots() * (goes_back ? neurons : 2 * widest); }
};

template <class T, class Crew>
struct Strip {
  using Index = std::int64_t;
  static constexpr int points = strip_points<T>;

  Crew crew;
  const NetworkArrays& net;
  const StreamArrays& streams;
  StripLayout layout;
  T* scratch;
  Index first;  ///< among the caller's points
  int count;    ///< the other places hold zeros

  KOKKOS_FUNCTION int width(int level) const { return net.levels[level].width; }
  KOKKOS_FUNCTION int size(int level) const { return width(level) * points; }

  KOKKOS_FUNCTION T* values(int level, int stream = 0) const { return slot(level, stream); }
  KOKKOS_FUNCTION T* sums(int level, int stream = 0) const {
    return slot(level, layout.slots() == 1 ? 0 : streams.count + stream);
  }
  KOKKOS_FUNCTION T* cotangents(int level, int stream = 0) const {
    return slot(level, 2 * streams.count + stream);
  }

  /// The caller's derivative is the stream's over this.
  KOKKOS_FUNCTION double unit(int stream) const {
    const InputStream by = streams.streams[stream];
    return (by.first < 0 ? 1 : net.input_scale[by.first]) *
           (by.second < 0 ? 1 : net.input_scale[by.second]);
  }

  KOKKOS_FUNCTION void clear(T* rows, int elements) const {
    each_of(crew, elements, [=](Index i) { rows[i] = 0; });
  }

  /// Calls `take(row, point, entry)` for this strip's entries of a caller's array, from `offset`
  /// on. `take` may assign to the entry.
  template <class Take>
  KOKKOS_FUNCTION void visit(const PointArray& array, Index offset, int rows,
                             const Take& take) const {
    const Index by_point = array.by_point;
    const Index by_feature = array.by_feature;
    array.with_reals(offset + first * by_point, [&](auto* from) {
      crew.each(rows, count, [take, from, by_point, by_feature](Index row, Index point) {
        take(row, point, from[point * by_point + row * by_feature]);
      });
    });
  }

  KOKKOS_FUNCTION void forward(const PointArray& inputs) const {
    load(inputs);
    for (int level = 1; level <= net.layers; ++level) {
      const int depth = width(level - 1);
      const T* matrix = weights(level);
      for (int s = 0; s < streams.count; ++s) {
        crew.multiply(StripProduct<T>{level < net.layers ? sums(level, s) : values(level, s),
                                      matrix, s == 0 ? matrix + width(level) * depth : nullptr,
                                      values(level - 1, s), width(level), depth, depth, 1});
      }
      if (level < net.layers) activate(level);
    }
  }

  /// Fills every layer's cotangents of z from those of the outputs.
  KOKKOS_FUNCTION void backward() const {
    for (int level = net.layers - 1; level > 0; --level) {
      for (int s = 0; s < streams.count; ++s) pull_through_weights(level, s);
      pull_through_activation(level);
    }
  }

  KOKKOS_FUNCTION void pull_through_weights(int level, int stream) const {
    crew.multiply(StripProduct<T>{cotangents(level, stream), weights(level + 1), nullptr,
                                  cotangents(level + 1, stream), width(level), width(level + 1), 1,
                                  width(level)});
  }

  /// Adds the gradient of so many strips, which lie one after another. With derivatives, it must be
  /// one.
  KOKKOS_FUNCTION void add_gradient(T* gradient, int strips) const {
    const Index apart = layout.rows() * points;
    const bool by_stream = streams.count > 1;
    for (int level = 1; level <= net.layers; ++level) {
      T* const by_weights = gradient + net.levels[level].first_weight;
      crew.add_dots(StripDots<T>{by_weights, cotangents(level), values(level - 1), width(level),
                                 width(level - 1), strips * streams.count,
                                 by_stream ? size(level) : apart,
                                 by_stream ? size(level - 1) : apart});
      crew.add_dots(StripDots<T>{by_weights + width(level) * width(level - 1), cotangents(level),
                                 nullptr, width(level), 1, strips, apart, 0});
    }
  }

  // The rest serves the functions above.

  KOKKOS_FUNCTION T* slot(int level, int number) const {
    const Index before =
        layout.goes_back ? net.levels[level].neurons_before : level % 2 * layout.widest;
    return scratch + before * layout.slots() * points + Index{number} * size(level);
  }

  KOKKOS_FUNCTION T* second_slopes(int level) const { return slot(level, 3 * streams.count); }
  KOKKOS_FUNCTION T* third_slopes(int level) const { return slot(level, 3 * streams.count + 1); }

  KOKKOS_FUNCTION const T* weights(int level) const {
    return static_cast<const T*>(net.weights) + net.levels[level].first_weight;
  }

  KOKKOS_FUNCTION T share(const Summand& summand) const {
    return static_cast<T>(unit(summand.sum) / (unit(summand.left) * unit(summand.right)));
  }

  /// An infinite input becomes a NaN, which no activation hides.
  KOKKOS_FUNCTION void load(const PointArray& inputs) const {
    T* const a = values(0);
    if (count < points) clear(a, size(0));
    const double* mean = net.input_mean;
    const double* scale = net.input_scale;
    visit(inputs, 0, width(0), [=](Index row, Index point, auto entry) {
      const auto standard = static_cast<T>((entry - mean[row]) * (1 / scale[row]));
      a[row * points + point] = standard + standard * 0;
    });
    for (int s = 1; s < streams.count; ++s) {
      T* const tangent = values(0, s);
      const int along = s <= streams.firsts ? streams.streams[s].first : -1;
      crew.each(width(0), points,
                [=](Index row, Index point) { tangent[row * points + point] = row == along; });
    }
  }

  template <Activation Kind>
  KOKKOS_FUNCTION void activate_values(int level) const {
    T* const a = values(level);
    T* const z = sums(level);
    if (layout.slots() == 1) {
      each_of(crew, size(level), [=](Index i) { a[i] = activation_jet<Kind>(a[i]).value; });
    } else if (streams.count == 1) {
      each_of(crew, size(level), [=](Index i) {
        const Jet<T> jet = activation_jet<Kind>(z[i]);
        a[i] = jet.value;
        z[i] = jet.first;
      });
    } else {
      T* const second = second_slopes(level);
      T* const third = third_slopes(level);
      each_of(crew, size(level), [=](Index i) {
        const Jet<T> jet = activation_jet<Kind>(z[i]);
        a[i] = jet.value;
        z[i] = jet.first;
        second[i] = jet.second;
        third[i] = jet.third;
      });
    }
  }

  KOKKOS_FUNCTION void activate(int level) const {
    with_activation(net.activation,
                    [&](auto tag) { this->template activate_values<decltype(tag)::kind>(level); });
    const T* slope = sums(level);
    for (int s = 1; s < streams.count; ++s) {
      T* const a = values(level, s);
      const T* z = sums(level, s);
      each_of(crew, size(level), [=](Index i) { a[i] = slope[i] * z[i]; });
    }
    for (int k = 0; k < streams.summand_count; ++k) {
      const Summand summand = streams.summands[k];
      T* const a = values(level, summand.sum);
      const T* second = second_slopes(level);
      const T* left = sums(level, summand.left);
      const T* right = sums(level, summand.right);
      const T factor = share(summand);
      each_of(crew, size(level), [=](Index i) { a[i] += factor * second[i] * left[i] * right[i]; });
    }
  }

  /// The adjoint of `activate`, in place.
  KOKKOS_FUNCTION void pull_through_activation(int level) const {
    T* const d = cotangents(level);
    const T* slope = sums(level);
    each_of(crew, size(level), [=](Index i) { d[i] *= slope[i]; });
    for (int s = 1; s <= streams.firsts; ++s) pull_stream(level, s);
    for (int k = 0; k < streams.summand_count; ++k) {
      const Summand summand = streams.summands[k];
      const T* second = second_slopes(level);
      const T* third = third_slopes(level);
      const T* d_sum = cotangents(level, summand.sum);
      T* const d_left = cotangents(level, summand.left);
      T* const d_right = cotangents(level, summand.right);
      const T* left = sums(level, summand.left);
      const T* right = sums(level, summand.right);
      const T factor = share(summand);
      // The two streams may be one, and then both stores must give the whole sum.
      const T times = summand.left == summand.right ? 2 : 1;
      each_of(crew, size(level), [=](Index i) {
        const T pull = factor * d_sum[i];
        d[i] += pull * third[i] * left[i] * right[i];
        const T to_left = d_left[i] + times * pull * second[i] * right[i];
        const T to_right = d_right[i] + times * pull * second[i] * left[i];
        d_left[i] = to_left;
        d_right[i] = to_right;
      });
    }
    for (int s = streams.firsts + 1; s < streams.count; ++s) pull_stream(level, s);
  }

  KOKKOS_FUNCTION void pull_stream(int level, int stream) const {
    T* const d = cotangents(level);
    T* const own = cotangents(level, stream);
    const T* slope = sums(level);
    const T* second = second_slopes(level);
    const T* z = sums(level, stream);
    each_of(crew, size(level), [=](Index i) {
      d[i] += second[i] * own[i] * z[i];
      own[i] *= slope[i];
    });
  }
};

}  // namespace talweg::detail
