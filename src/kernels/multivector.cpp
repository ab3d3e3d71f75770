#include "kernels/multivector.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "core/launch.hpp"
#include "kernels/exact_sum.hpp"
#include "kernels/vector_width.hpp"

namespace talweg::detail {
namespace {

/// On the host, a few vectors' tiles fit the first-level cache.
constexpr std::int64_t host_tile_length = 1024;
/// One core reads a dozen streams at once twice as fast as one after the other. So the host kernels
/// take this many elements of each vector in turn.
constexpr int stride = 16;
constexpr int prefetch_distance = 512;
constexpr double infinity = std::numeric_limits<double>::infinity();

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T* elements(const Span& tile, std::int64_t vector) {
  return static_cast<T*>(tile.first) + vector * tile.pitch;
}

KOKKOS_FORCEINLINE_FUNCTION float* floats(const Span& tile, std::int64_t vector) {
  return static_cast<float*>(tile.floats) + (vector - tile.first_float) * tile.pitch;
}

/// Calls `use` with the address of a vector's elements, which are either T or float.
template <class T, class Use>
void with_elements(const Span& tile, std::int64_t vector, const Use& use) {
  vector < tile.first_float ? use(elements<T>(tile, vector)) : use(floats(tile, vector));
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION double element(const Span& tile, std::int64_t vector, std::int64_t i) {
  return vector < tile.first_float ? elements<T>(tile, vector)[i] : floats(tile, vector)[i];
}

/// As integers, sizes have the same order, with NaN on top.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION double largest_of(const T* x, std::int64_t count) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
  Bits most = 0;
  for (std::int64_t i = 0; i < count; ++i)
    most = at_least(reinterpret_bits<Bits>(T(fabs(x[i]))), most);
  return reinterpret_bits<T>(most);
}

struct Listed {
  const double* terms;

  KOKKOS_FORCEINLINE_FUNCTION double operator()(int i) const { return terms[i]; }
};

template <class T>
struct Dots {
  DevicePointer<const Span> tiles;
  DevicePointer<const MultiVector::Pair> pairs;
  std::int64_t count, width;
  SumsView sums;

  static constexpr std::int64_t most_at_once = 32;

  void on_host(std::int64_t index) const {
    Span tile = tiles[index];
    if (!tile.counted) tile.size = 0;
    if (sums.exact) return add_products_exactly(tile);
    for (std::int64_t k = 0; k < count; k += most_at_once)
      add_products(tile, &pairs[k], std::min(most_at_once, count - k),
                   &sums.partials[index * width + k]);
  }

  void add_products_exactly(const Span& tile) const {
    for (std::int64_t k = 0; k < count; ++k) {
      const T* y = elements<T>(tile, pairs[k].second);
      double products[host_tile_length];
      with_elements<T>(tile, pairs[k].first, [&](const auto* x) {
        for (std::int64_t i = 0; i < tile.size; ++i) products[i] = double{x[i]} * y[i];
      });
      add_exactly(SharedDigits{sums.totals[k].digits}, Listed{products},
                  static_cast<int>(tile.size), largest_of(products, tile.size));
    }
  }

  static void add_products(const Span& tile, const MultiVector::Pair* some, std::int64_t number,
                           double* totals) {
    constexpr int half = stride / 2;
    alignas(64) double lanes[most_at_once][half];
    for (std::int64_t k = 0; k < number; ++k) std::fill_n(lanes[k], half, 0.0);
    const std::int64_t whole = tile.size / stride * stride;
    for (std::int64_t i = 0; i < whole; i += stride) {
      for (std::int64_t k = 0; k < number; ++k) {
        const T* y = elements<T>(tile, some[k].second) + i;
        with_elements<T>(tile, some[k].first, [&](const auto* first) {
          const auto* x = first + i;
          prefetch_ahead<stride * sizeof(*x), prefetch_distance>(x);
          TALWEG_OVER_LANES
          for (int j = 0; j < half; ++j)
            lanes[k][j] += double{x[j]} * y[j] + double{x[j + half]} * y[j + half];
        });
      }
    }
    for (std::int64_t k = 0; k < number; ++k) {
      const T* y = elements<T>(tile, some[k].second);
      totals[k] = std::accumulate(lanes[k], lanes[k] + half, 0.0);
      for (std::int64_t i = whole; i < tile.size; ++i)
        totals[k] += element<T>(tile, some[k].first, i) * y[i];
    }
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Span tile = tiles[team.league_rank()];
    const int size = tile.counted ? static_cast<int>(tile.size) : 0;
    for (std::int64_t k = 0; k < count; ++k) {
      const std::int64_t x = pairs[k].first;
      const T* y = elements<T>(tile, pairs[k].second);
      const auto product = [=](int i) { return element<T>(tile, x, i) * y[i]; };
      if (sums.exact) {
        add_exactly(team, SharedDigits{sums.totals[k].digits}, product, size);
        continue;
      }
      double own = 0;
      for (int i = team.team_rank(); i < size; i += team.team_size()) own += product(i);
      const double total = over_team<Kokkos::Sum<double>>(team, own);
      if (team.team_rank() == 0) sums.partials[team.league_rank() * width + k] = total;
    }
  }
};

template <class T>
struct Largest {
  static constexpr int width = MultiVector::most_maxima;

  DevicePointer<const Span> tiles;
  std::int64_t vector;
  int k;
  DevicePointer<double> maxima;

  void on_host(std::int64_t index) const {
    maxima[index * width + k] = largest_of(elements<T>(tiles[index], vector), tiles[index].size);
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Span tile = tiles[team.league_rank()];
    const T* x = elements<T>(tile, vector);
    double own = 0;
    for (int i = team.team_rank(); i < tile.size; i += team.team_size())
      own = at_least(fabs(x[i]) >= 0 ? double{fabs(x[i])} : infinity, own);
    const double most = over_team<Kokkos::Max<double>>(team, own);
    if (team.team_rank() == 0) maxima[team.league_rank() * width + k] = most;
  }
};

template <class T>
struct Combine {
  DevicePointer<const Span> tiles;
  DevicePointer<const MultiVector::Term> terms;
  std::int64_t count, to;

  void on_host(std::int64_t index) const {
    const Span tile = tiles[index];
    std::int64_t i = 0;
    for (; i + stride <= tile.size; i += stride) {
      double totals[stride] = {};
      for (std::int64_t k = 0; k < count; ++k) {
        const double coefficient = terms[k].coefficient;
        with_elements<T>(tile, terms[k].vector, [&](const auto* first) {
          const auto* x = first + i;
          prefetch_ahead<stride * sizeof(*x), prefetch_distance>(x);
          TALWEG_OVER_LANES
          for (int j = 0; j < stride; ++j) totals[j] += coefficient * x[j];
        });
      }
      with_elements<T>(tile, to, [&](auto* result) { std::copy_n(totals, stride, result + i); });
    }
    for (; i < tile.size; ++i) one_element(tile, i);
  }

  KOKKOS_FORCEINLINE_FUNCTION void one_element(const Span& tile, std::int64_t i) const {
    double total = 0;
    for (std::int64_t k = 0; k < count; ++k)
      total += terms[k].coefficient * element<T>(tile, terms[k].vector, i);
    if (to < tile.first_float) {
      elements<T>(tile, to)[i] = static_cast<T>(total);
    } else {
      floats(tile, to)[i] = static_cast<float>(total);
    }
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Span tile = tiles[team.league_rank()];
    for (std::int64_t i = team.team_rank(); i < tile.size; i += team.team_size())
      one_element(tile, i);
  }
};

/// The second kernel finds the tile in the cache.
template <class First, class Second>
struct Both {
  First first;
  Second second;

  void on_host(std::int64_t index) const {
    first.on_host(index);
    second.on_host(index);
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    first(team);
    team.team_barrier();
    second(team);
  }
};

template <class Kernel>
struct OnHost {
  Kernel kernel;

  void operator()(std::int64_t tile) const {
    run_vectorized([&] { kernel.on_host(tile); });
  }
};

template <class Kernel>
void for_tiles(const Executor& executor, const std::string& label, std::int64_t tiles,
               const Kernel& kernel) {
  executor.is_device() ? launch_teams(executor, label, tiles, kernel)
                       : launch_tasks(executor, label, tiles, OnHost<Kernel>{kernel});
}

/// A GPU team needs a longer tile, to make up for the barriers of each reduction.
std::int64_t tile_length_on(const Executor& executor) {
  return executor.is_device() ? tile_size : host_tile_length;
}

std::vector<Span> cut_into_tiles(const std::vector<Span>& spans, ScalarType type,
                                 std::int64_t tile_length) {
  std::vector<Span> tiles;
  for (const Span& span : spans) {
    for (std::int64_t begin = 0; begin < span.size; begin += tile_length) {
      Span& tile = tiles.emplace_back(span);
      tile.first = advance(span.first, type, begin);
      tile.size = std::min(tile_length, span.size - begin);
      if (span.floats != nullptr) tile.floats = advance(span.floats, ScalarType::float32, begin);
    }
  }
  return tiles;
}

std::vector<Partials::Group> tiles_by_span(const std::vector<Span>& spans,
                                           std::int64_t tile_length) {
  std::vector<Partials::Group> groups;
  for (const Span& span : spans) {
    const std::int64_t first = groups.empty() ? 0 : groups.back().end;
    groups.push_back({first, first + divide_up(span.size, tile_length), length(groups)});
  }
  return groups;
}

template <class T>
void hand_over(Table<T>& table, const std::vector<T>& rows) {
  std::copy(rows.begin(), rows.end(), table.edit());
  table.send(length(rows));
}

}  // namespace

MultiVector::MultiVector(const Executor& executor, ScalarType type, const std::vector<Span>& spans,
                         std::int64_t most, Summation summation)
    : executor_(executor),
      type_(type),
      tiles_(executor, "talweg::multivector::tiles",
             cut_into_tiles(spans, type, tile_length_on(executor))),
      pairs_(executor, "talweg::multivector::pairs", most),
      terms_(executor, "talweg::multivector::terms", most),
      maxima_(executor, Partials::Kind::maximum, tiles_by_span(spans, tile_length_on(executor)),
              length(spans), most_maxima),
      sums_(executor, {Partials::Group{0, tiles_.size(), 0}}, 1, static_cast<int>(most),
            summation) {}

void MultiVector::start_dots(const std::vector<Pair>& pairs) {
  static const std::string label = "talweg::multivector::dots";
  hand_over(pairs_, pairs);
  with_real_type(type_, [&](auto zero) {
    for_tiles(executor_, label, tiles_.size(),
              Dots<decltype(zero)>{tiles_.input(), pairs_.input(), length(pairs), pairs_.size(),
                                   sums_.start()});
  });
  sums_.request(static_cast<int>(pairs.size()));
}

const Sums& MultiVector::dots() {
  sums_.wait();
  return sums_;
}

void MultiVector::start_maxima(std::initializer_list<std::int64_t> vectors) {
  static const std::string label = "talweg::multivector::largest";
  int count = 0;
  for (const std::int64_t vector : vectors) {
    with_real_type(type_, [&](auto zero) {
      for_tiles(executor_, label, tiles_.size(),
                Largest<decltype(zero)>{tiles_.input(), vector, count++, maxima_.output()});
    });
  }
  maxima_.request(count);
}

const Partials& MultiVector::maxima() {
  maxima_.wait();
  return maxima_;
}

void MultiVector::combine(std::int64_t to, const std::vector<Term>& terms) {
  static const std::string label = "talweg::multivector::combine";
  hand_over(terms_, terms);
  with_real_type(type_, [&](auto zero) {
    for_tiles(executor_, label, tiles_.size(),
              Combine<decltype(zero)>{tiles_.input(), terms_.input(), length(terms), to});
  });
}

void MultiVector::combine_and_start_dots(std::int64_t to, const std::vector<Term>& terms,
                                         const std::vector<Pair>& pairs) {
  static const std::string label = "talweg::multivector::combine_for_dots";
  hand_over(terms_, terms);
  hand_over(pairs_, pairs);
  with_real_type(type_, [&](auto zero) {
    using T = decltype(zero);
    for_tiles(executor_, label, tiles_.size(),
              Both<Combine<T>, Dots<T>>{
                  {tiles_.input(), terms_.input(), length(terms), to},
                  {tiles_.input(), pairs_.input(), length(pairs), pairs_.size(), sums_.start()}});
  });
  sums_.request(static_cast<int>(pairs.size()));
}

}  // namespace talweg::detail
