#pragma once

// How passes over Vectors are written. A pass is a functor that takes Entries, which are one
// thread's share of a few hundred or thousand entries. It reads vectors into Columns of doubles,
// works on those in simple loops, and hands Columns back to be stored or summed. So one text serves
// float and double, vectorises on a CPU, and runs on a GPU. Passes fuse by calling one after the
// other on the same Entries.

#include <cfloat>

#include "kernels/exact_sum.hpp"
#include "kernels/vector_width.hpp"
#include "solvers/vectors/vectors.hpp"

namespace talweg::detail {

/// On the host, one thread works through a tile.
struct OneThread {
  static constexpr int length = 256;  ///< a dozen Columns fit the first-level cache
  static constexpr int panel = 16;    ///< Columns that a Gram matrix keeps at once
  static constexpr int lanes = 16;

  KOKKOS_FORCEINLINE_FUNCTION static int rank() { return 0; }
  KOKKOS_FORCEINLINE_FUNCTION static int count() { return 1; }
  KOKKOS_FORCEINLINE_FUNCTION static double sum(double own) { return own; }
  KOKKOS_FORCEINLINE_FUNCTION static std::int64_t most(std::int64_t own) { return own; }
  KOKKOS_FORCEINLINE_FUNCTION static Alone adders() { return {}; }

  /// A pass takes a little of each of many vectors in turn, which a processor does not foresee.
  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static void fetch_next_column([[maybe_unused]] const T* column) {
#ifndef __CUDA_ARCH__
    prefetch_ahead<length * sizeof(T), length * sizeof(T)>(column);
#endif
  }
};

/// On a device, neighbouring threads of a team take neighbouring entries.
struct WholeTeam {
  static constexpr int length = 8, panel = 1, lanes = 1;
  const Team& team;

  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return team.team_rank(); }
  KOKKOS_FORCEINLINE_FUNCTION int count() const { return team.team_size(); }
  KOKKOS_FUNCTION double sum(double own) const { return over_team<Kokkos::Sum<double>>(team, own); }
  KOKKOS_FUNCTION std::int64_t most(std::int64_t own) const {
    return over_team<Kokkos::Max<std::int64_t>>(team, own);
  }
  KOKKOS_FUNCTION Together adders() const { return {team}; }
  KOKKOS_FORCEINLINE_FUNCTION static void fetch_next_column(const void*) {}
};

/// The slot of the product of columns i ≤ j, among those of Entries::add_gram.
KOKKOS_FORCEINLINE_FUNCTION constexpr int gram_slot(int i, int j) { return j * (j + 1) / 2 + i; }

/// All threads of a team must make the same calls that add or keep, in the same order.
template <class Threads>
class Entries {
 public:
  struct Column {
    double values[Threads::length];

    KOKKOS_FORCEINLINE_FUNCTION double& operator[](int i) { return values[i]; }
    KOKKOS_FORCEINLINE_FUNCTION double operator[](int i) const { return values[i]; }
  };

  /// A Column to read. Where it can, it refers to the vector itself, so it is valid only until that
  /// vector is written.
  class Input {
   public:
    /// Without a `start`, every element is `otherwise`.
    KOKKOS_FORCEINLINE_FUNCTION Input(const Entries& entries, const void* start, bool is_float,
                                      double otherwise, double factor = 1) {
      const std::int64_t stride = entries.threads_.count();
      if (start == nullptr) {
        for (int i = 0; i < entries.size; ++i) copy_[i] = otherwise;
      } else if (is_float) {
        const float* from = static_cast<const float*>(start) + entries.first_;
        Threads::fetch_next_column(from);
        for (int i = 0; i < entries.size; ++i)
          copy_[i] = static_cast<float>(factor * from[i * stride]);
      } else if (const double* from = static_cast<const double*>(start) + entries.first_;
                 stride > 1 || factor != 1) {
        for (int i = 0; i < entries.size; ++i) copy_[i] = factor * from[i * stride];
      } else {
        Threads::fetch_next_column(from);
        values_ = from;
      }
    }
    Input(const Input&) = delete;
    Input& operator=(const Input&) = delete;

    KOKKOS_FORCEINLINE_FUNCTION double operator[](int i) const { return values_[i]; }

   private:
    Column copy_;
    const double* values_ = copy_.values;
  };

  /// Calls `kernel` on all Entries of a tile, a few at a time.
  template <class Kernel>
  KOKKOS_FORCEINLINE_FUNCTION static void for_tile(const Threads& group, const VectorsView& vectors,
                                                   std::int64_t index, const Kernel& kernel) {
    Entries entries(group, vectors, index);
    if (group.rank() == 0) {
      for (int k = 0; k < vectors.sum_count && !vectors.sums.exact; ++k) entries.partial(k) = 0;
      for (int k = 0; k < VectorsView::most_maxima; ++k) entries.maximum(k) = 0;
    }
    const int threads = group.count();
    for (int begin = 0; begin < entries.tile_.size; begin += Threads::length * threads) {
      entries.first_ = begin + group.rank();
      entries.size =
          at_most(at_least(entries.tile_.size - entries.first_ + threads - 1, 0) / threads,
                  int{Threads::length});
      kernel(entries);
    }
  }

  int size = 0;
  const ParameterFacts facts;

  KOKKOS_FORCEINLINE_FUNCTION int functions() const { return vectors_.functions; }
  KOKKOS_FORCEINLINE_FUNCTION GradientVectors gradient(int k) const {
    return vectors_.gradients[k];
  }
  KOKKOS_FORCEINLINE_FUNCTION double number(int k) const { return vectors_.numbers[k]; }
  KOKKOS_FORCEINLINE_FUNCTION double precision() const {
    return facts.is_float ? FLT_EPSILON : DBL_EPSILON;
  }

  /// The Column of `element(i)`.
  template <class Element>
  KOKKOS_FORCEINLINE_FUNCTION Column map(const Element& element) const {
    Column column;
    TALWEG_INDEPENDENT
    for (int i = 0; i < size; ++i) column[i] = element(i);
    return column;
  }

  KOKKOS_FORCEINLINE_FUNCTION Column all(double value) const {
    return map([=](int) { return value; });
  }

  KOKKOS_FORCEINLINE_FUNCTION Input read(int vector) const {
    const double factor = vector == Vector::evaluated_gradient ? facts.gradient_factor : 1;
    return {*this, start_of(vector), holds_floats(vector), 0, factor};
  }
  KOKKOS_FORCEINLINE_FUNCTION Input lower() const { return own(tile_.lower, facts.lower); }
  KOKKOS_FORCEINLINE_FUNCTION Input upper() const { return own(tile_.upper, facts.upper); }

  /// The caller's weight for each entry, or 1.
  KOKKOS_FORCEINLINE_FUNCTION Input weights() const { return own(tile_.weights, 1); }
  KOKKOS_FORCEINLINE_FUNCTION bool has_weights() const { return tile_.weights != nullptr; }

  /// The caller's scale for each entry, or 0.
  KOKKOS_FORCEINLINE_FUNCTION Input scale() const { return own(tile_.scale, facts.scale); }
  KOKKOS_FORCEINLINE_FUNCTION bool has_scale_array() const { return tile_.scale != nullptr; }
  KOKKOS_FORCEINLINE_FUNCTION bool has_scale() const {
    return has_scale_array() || facts.scale > 0;
  }

  /// Stores a Column or an Input.
  template <class Values>
  KOKKOS_FORCEINLINE_FUNCTION void write(int vector, const Values& values) const {
    holds_floats(vector) ? write_as<float>(start_of(vector), values)
                         : write_as<double>(start_of(vector), values);
  }

  /// The Column of `element(i)`, as a vector of the parameter's type would hold it.
  template <class Element>
  KOKKOS_FORCEINLINE_FUNCTION Column rounded(const Element& element) const {
    Column column = map(element);
    for (int i = 0; i < (facts.is_float ? size : 0); ++i) column[i] = static_cast<float>(column[i]);
    return column;
  }

  /// Adds number(first_number + k) times vector(k) to the Column, for each k < count.
  template <class VectorOf>
  KOKKOS_FORCEINLINE_FUNCTION void add_multiples(Column& sum, int first_number, int count,
                                                 const VectorOf& vector) const {
    for (int k = 0; k < count; ++k) {
      const double coefficient = number(first_number + k);
      const Input term = read(vector(k));
      TALWEG_INDEPENDENT
      for (int i = 0; i < size; ++i) sum[i] += coefficient * term[i];
    }
  }

  /// How far an entry may move from x, so that rounding does not take it beyond `max_step`.
  KOKKOS_FORCEINLINE_FUNCTION double longest_move(double x) const {
    return at_least((1 - 2 * precision()) * facts.max_step - precision() * fabs(x), 0.0);
  }

  /// Adds each `term(i)` to a sum.
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION void add(int slot, const Term& term) const {
    if (!tile_.counted) return;
    if (vectors_.sums.exact) return add_without_rounding(slot, map(term));
    double lanes[Threads::lanes] = {};
    int i = 0;
    for (; i + Threads::lanes <= size; i += Threads::lanes) {
      TALWEG_INDEPENDENT
      for (int j = 0; j < Threads::lanes; ++j) lanes[j] += term(i + j);
    }
    for (int width = Threads::lanes / 2; width > 0; width /= 2) {
      for (int j = 0; j < width; ++j) lanes[j] += lanes[j + width];
    }
    double own = lanes[0];
    for (; i < size; ++i) own += term(i);
    const double total = threads_.sum(own);
    if (threads_.rank() == 0) partial(slot) += total;
  }

  /// Adds the products of all pairs of `count` Columns, which `column(k)` returns, to the sums from
  /// `first_slot` on.
  template <class MakeColumn>
  KOKKOS_FORCEINLINE_FUNCTION void add_gram(int first_slot, int count,
                                            const MakeColumn& column) const {
    constexpr int panel = Threads::panel;
    Column kept[panel];
    for (int first = 0; first < count && tile_.counted; first += panel) {
      for (int j = first; j < count; ++j) {
        Column later;
        Column* const b = j < first + panel ? &kept[j - first] : &later;
        new (b) Column(column(j));
        for (int i = first; i <= j && i < first + panel; ++i) {
          const Column& a = kept[i - first];
          add(first_slot + gram_slot(i, j), [&](int e) { return a[e] * (*b)[e]; });
        }
      }
    }
  }

  /// Keeps the largest |term(i)| of the parameter. A NaN counts as infinite.
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION void keep_largest(int slot, const Term& term) const {
    const std::int64_t most = largest_bits(term);
    if (threads_.rank() == 0 && most > reinterpret_bits<std::int64_t>(maximum(slot)))
      maximum(slot) = reinterpret_bits<double>(most);
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION Entries(const Threads& group, const VectorsView& vectors,
                                      std::int64_t index)
      : facts(vectors.facts[vectors.tiles[index].parameter]),
        threads_(group),
        vectors_(vectors),
        tile_(vectors.tiles[index]),
        index_(index) {}

  KOKKOS_FORCEINLINE_FUNCTION double& partial(int slot) const {
    return vectors_.sums.partials[index_ * vectors_.sum_width + slot];
  }

  KOKKOS_FORCEINLINE_FUNCTION double& maximum(int slot) const {
    return vectors_.maxima[index_ * VectorsView::most_maxima + slot];
  }

  KOKKOS_FORCEINLINE_FUNCTION Input own(const void* array, double otherwise) const {
    return {*this, array, facts.is_float, otherwise};
  }

  KOKKOS_FORCEINLINE_FUNCTION bool holds_floats(int vector) const {
    return facts.is_float || vector >= vectors_.first_float;
  }

  KOKKOS_FORCEINLINE_FUNCTION void* start_of(int vector) const {
    if (vector == Vector::evaluated) return tile_.evaluated;
    if (vector == Vector::evaluated_gradient) return tile_.evaluated_gradient;
    if (vector >= vectors_.first_float)
      return tile_.floats + (vector - vectors_.first_float) * tile_.state_pitch;
    const std::int64_t offset = vector >= 0
                                    ? vector * tile_.state_pitch
                                    : (Vector::first_scratch - vector) * tile_.scratch_pitch;
    return static_cast<char*>(vector >= 0 ? tile_.state : tile_.scratch) +
           offset * (facts.is_float ? 4 : 8);
  }

  template <class T, class Values>
  KOKKOS_FORCEINLINE_FUNCTION void write_as(void* start, const Values& values) const {
    T* to = static_cast<T*>(start) + first_;
    const std::int64_t stride = threads_.count();
    Threads::fetch_next_column(to);
    TALWEG_INDEPENDENT
    for (int i = 0; i < size; ++i) to[i * stride] = static_cast<T>(values[i]);
  }

  /// As integers, magnitudes have the same order, with NaN on top.
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t largest_bits(const Term& term) const {
    std::int64_t most = 0;
    for (int i = 0; i < size; ++i)
      most = at_least(reinterpret_bits<std::int64_t>(double{term(i)}) & INT64_MAX, most);
    return threads_.most(most);
  }

  /// It is not inlined, because the many copies would take minutes to compile.
  __attribute__((noinline)) KOKKOS_FUNCTION void add_without_rounding(int slot,
                                                                      const Column& terms) const {
    const auto term = [&](int i) { return terms[i]; };
    add_exactly(SharedDigits{vectors_.sums.totals[slot].digits}, term, size,
                reinterpret_bits<double>(largest_bits(term)), threads_.adders());
  }

  const Threads& threads_;
  const VectorsView& vectors_;
  const VectorTile tile_;
  const std::int64_t index_;
  int first_ = 0;
};

/// A point and its bounds.
template <class Entries>
struct Boxed {
  typename Entries::Input x, lower, upper;

  KOKKOS_FORCEINLINE_FUNCTION Boxed(const Entries& entries, int vector)
      : x(entries.read(vector)), lower(entries.lower()), upper(entries.upper()) {}

  KOKKOS_FORCEINLINE_FUNCTION double width(int i) const { return upper[i] - lower[i]; }

  /// How far the entry can move in the sense of `heading` before it meets a bound.
  KOKKOS_FORCEINLINE_FUNCTION double room(int i, double heading) const {
    const double below = x[i] - lower[i];
    const double above = upper[i] - x[i];
    return heading < 0 ? below : above;
  }

  /// The value, or 0 if the entry is on a bound that `heading` points through.
  KOKKOS_FORCEINLINE_FUNCTION double unless_blocked(int i, double heading, double value) const {
    return room(i, heading) <= 0 ? 0 : value;
  }
};

template <class Kernel>
struct EntriesOnHost {
  VectorsView vectors;
  Kernel kernel;

  void operator()(std::int64_t tile) const {
    run_vectorized([&] { Entries<OneThread>::for_tile({}, vectors, tile, kernel); });
  }
};

template <class Kernel>
struct EntriesOnDevice {
  VectorsView vectors;
  Kernel kernel;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    Entries<WholeTeam>::for_tile({team}, vectors, team.league_rank(), kernel);
  }
};

template <class Kernel>
void Vectors::run(const std::string& label, const Kernel& kernel, int sums, int maxima) {
  const VectorsView view = start_pass(sums);
  executor_.is_device()
      ? launch_teams(executor_, label, tiles_.size(), EntriesOnDevice<Kernel>{view, kernel})
      : launch_tasks(executor_, label, tiles_.size(), EntriesOnHost<Kernel>{view, kernel});
  finish_pass(sums, maxima);
}

}  // namespace talweg::detail
