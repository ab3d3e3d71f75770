#pragma once

// A strip of points on its way through all layers, and back.

#include "network/job.hpp"
#include "network/neurons.hpp"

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

  KOKKOS_FUNCTION double unit(int stream) const { return streams.unit(stream, net.input_scale); }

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
      if (level < net.layers) in_pieces(level, [](const auto& some) { some.activate(); });
    }
  }

  /// Fills every layer's cotangents of z from those of the outputs.
  KOKKOS_FUNCTION void backward() const {
    for (int level = net.layers - 1; level > 0; --level) {
      for (int s = 0; s < streams.count; ++s) pull_through_weights(level, s);
      in_pieces(level, [](const auto& some) { some.pull_back(); });
    }
  }

  KOKKOS_FUNCTION void pull_through_weights(int level, int stream) const {
    crew.multiply(StripProduct<T>{cotangents(level, stream), weights(level + 1), nullptr,
                                  cotangents(level + 1, stream), width(level), width(level + 1), 1,
                                  width(level)});
  }

  /// Multiplies each point's cotangents in all layers by its own factor.
  KOKKOS_FUNCTION void scale_cotangents(const T* by_point, T factor) const {
    for (int level = 1; level <= net.layers; ++level) {
      T* const d = cotangents(level);
      crew.each(streams.count * width(level), points, [=](Index row, Index point) {
        d[row * points + point] *= factor * by_point[point];
      });
    }
  }

  /// Adds the gradient of so many strips, which lie one after another. With derivatives, it must be
  /// one.
  KOKKOS_FUNCTION void add_gradient(T* gradient, int strips) const {
    for (int level = 1; level <= net.layers; ++level) {
      T* const by_weights = gradient + net.levels[level].first_weight;
      const int depth = width(level - 1);
      crew.add_dots(StripDots<T>{by_weights, depth, all_rows(cotangents(level), level),
                                 all_rows(values(level - 1), level - 1), strips * streams.count});
      add_over_values(by_weights + width(level) * depth, cotangents(level), level, strips);
    }
  }

  /// The same for the lower triangles of K-FAC's factors. Each layer has Σ a·aᵀ of its inputs with
  /// a 1 for the bias, but for the last entry, and then Σ d·dᵀ of its cotangents.
  KOKKOS_FUNCTION void add_factors(T* factors, int strips) const {
    for (int level = 1; level <= net.layers; ++level) {
      const int depth = width(level - 1);
      const StripRows<T> a = all_rows(values(level - 1), level - 1);
      const StripRows<T> d = all_rows(cotangents(level), level);
      crew.add_dots(StripDots<T>{factors, depth + 1, a, a, strips * streams.count, true});
      add_over_values(factors + Index{depth} * (depth + 1), a.first, level - 1, strips);
      factors += Index{depth + 1} * (depth + 1);
      crew.add_dots(StripDots<T>{factors, width(level), d, d, strips * streams.count, true});
      factors += Index{width(level)} * width(level);
    }
  }

  /// The biases have given values to the places without a point, which must not count in factors.
  KOKKOS_FUNCTION void clear_spare_places() const {
    for (int level = 0; level < net.layers && count < points; ++level) {
      T* const spare = values(level) + count;
      crew.each(streams.count * width(level), points - count,
                [=](Index row, Index point) { spare[row * points + point] = 0; });
    }
  }

  // The rest serves the functions above.

  KOKKOS_FUNCTION T* slot(int level, int number) const {
    const Index before =
        layout.goes_back ? net.levels[level].neurons_before : level % 2 * layout.widest;
    return scratch + before * layout.slots() * points + Index{number} * size(level);
  }

  /// Calls `work(neurons)` for pieces of a hidden level. With several streams, a host thread's
  /// pieces are so small that all their loops stay in the first-level cache.
  template <class Work>
  KOKKOS_FUNCTION void in_pieces(int level, const Work& work) const {
    const int all = size(level);
    const int most = streams.count > 1 && Crew::has_small_cache ? 8 * points : all;
    for (int done = 0; done < all; done += most) {
      work(Neurons<T, Crew>{crew, net, streams, values(level) + done, sums(level) + done, all,
                            all - done < most ? all - done : most});
    }
  }

  KOKKOS_FUNCTION StripRows<T> all_rows(const T* rows, int level) const {
    return {rows, width(level), streams.count > 1 ? size(level) : layout.rows() * points};
  }

  /// Adds each row's sum over the points of the strips. It leaves out the derivatives' streams.
  KOKKOS_FUNCTION void add_over_values(T* totals, const T* rows, int level, int strips) const {
    crew.add_dots(StripDots<T>{totals, 1, all_rows(rows, level), {nullptr, 1, 0}, strips});
  }

  KOKKOS_FUNCTION const T* weights(int level) const {
    return static_cast<const T*>(net.weights) + net.levels[level].first_weight;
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
};

}  // namespace talweg::detail
