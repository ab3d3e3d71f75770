#pragma once

// How kernels over Planes are written. A kernel is a functor that takes Entries, which are one
// thread's share of a few hundred or thousand entries. It reads planes into Columns of doubles,
// works on those in simple loops, and hands Columns back to be stored or summed. So one text serves
// float and double, vectorises on a CPU, and runs on a GPU.

#include <cfloat>

#include "constrained/planes.hpp"
#include "kernels/exact_sum.hpp"
#include "kernels/vector_width.hpp"

namespace talweg::detail {

/// On the host, one thread works through a tile.
struct OneThread {
  static constexpr int length = 256;  ///< a dozen Columns fit the first-level cache
  static constexpr int panel = 16;    ///< Columns that a Gram matrix keeps at once
  static constexpr int lanes = 16;

  KOKKOS_FORCEINLINE_FUNCTION static int rank() { return 0; }
  KOKKOS_FORCEINLINE_FUNCTION static int threads() { return 1; }
  KOKKOS_FORCEINLINE_FUNCTION static double sum(double own) { return own; }
  KOKKOS_FORCEINLINE_FUNCTION static std::int64_t most(std::int64_t own) { return own; }
  KOKKOS_FORCEINLINE_FUNCTION static Alone adders() { return {}; }
};

/// On a device, neighbouring threads of a team take neighbouring entries.
struct WholeTeam {
  static constexpr int length = 8, panel = 1, lanes = 1;
  const Team& team;

  KOKKOS_FORCEINLINE_FUNCTION int rank() const { return team.team_rank(); }
  KOKKOS_FORCEINLINE_FUNCTION int threads() const { return team.team_size(); }
  KOKKOS_FUNCTION double sum(double own) const { return over_team<Kokkos::Sum<double>>(team, own); }
  KOKKOS_FUNCTION std::int64_t most(std::int64_t own) const {
    return over_team<Kokkos::Max<std::int64_t>>(team, own);
  }
  KOKKOS_FUNCTION Together adders() const { return {team}; }
};

/// The slot of the product of columns i ≤ j, among those of Entries::add_gram.
KOKKOS_FORCEINLINE_FUNCTION constexpr int gram_slot(int i, int j) { return j * (j + 1) / 2 + i; }

/// All threads of a team must make the same calls that add or keep, in the same order.
template <class Crew>
class Entries {
 public:
  struct Column {
    double values[Crew::length];

    KOKKOS_FORCEINLINE_FUNCTION double& operator[](int i) { return values[i]; }
    KOKKOS_FORCEINLINE_FUNCTION double operator[](int i) const { return values[i]; }
  };

  /// A Column to read. Where it can, it refers to the plane itself, so it is valid only until that
  /// plane is written.
  class Input {
   public:
    /// Without a `start`, every element is `otherwise`.
    KOKKOS_FORCEINLINE_FUNCTION Input(const Entries& entries, const void* start, double otherwise) {
      const std::int64_t stride = entries.crew_.threads();
      if (start == nullptr) {
        for (int i = 0; i < entries.size; ++i) copy_[i] = otherwise;
      } else if (entries.facts.is_float) {
        const float* from = static_cast<const float*>(start) + entries.first_;
        for (int i = 0; i < entries.size; ++i) copy_[i] = from[i * stride];
      } else if (const double* from = static_cast<const double*>(start) + entries.first_;
                 stride > 1) {
        for (int i = 0; i < entries.size; ++i) copy_[i] = from[i * stride];
      } else {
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
  KOKKOS_FORCEINLINE_FUNCTION static void for_tile(const Crew& crew, const PlanesView& planes,
                                                   std::int64_t index, const Kernel& kernel) {
    Entries entries(crew, planes, index);
    if (crew.rank() == 0) {
      for (int k = 0; k < planes.sum_count && !planes.sums.exact; ++k) entries.partial(k) = 0;
      for (int k = 0; k < PlanesView::most_maxima; ++k) entries.maximum(k) = 0;
    }
    const int threads = crew.threads();
    for (int begin = 0; begin < entries.tile_.size; begin += Crew::length * threads) {
      entries.first_ = begin + crew.rank();
      entries.size =
          at_most(at_least(entries.tile_.size - entries.first_ + threads - 1, 0) / threads,
                  int{Crew::length});
      kernel(entries);
    }
  }

  int size = 0;
  const ParameterFacts facts;

  KOKKOS_FORCEINLINE_FUNCTION int functions() const { return planes_.functions; }
  KOKKOS_FORCEINLINE_FUNCTION GradientPlanes gradient(int k) const { return planes_.gradients[k]; }
  KOKKOS_FORCEINLINE_FUNCTION double number(int k) const { return planes_.numbers[k]; }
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

  KOKKOS_FORCEINLINE_FUNCTION Input read(int plane) const { return {*this, start_of(plane), 0}; }
  KOKKOS_FORCEINLINE_FUNCTION Input lower() const { return {*this, tile_.lower, facts.lower}; }
  KOKKOS_FORCEINLINE_FUNCTION Input upper() const { return {*this, tile_.upper, facts.upper}; }

  /// The caller's scale for each entry, or 0.
  KOKKOS_FORCEINLINE_FUNCTION Input scale() const { return {*this, tile_.scale, facts.scale}; }
  KOKKOS_FORCEINLINE_FUNCTION bool has_scale() const {
    return tile_.scale != nullptr || facts.scale > 0;
  }

  /// Stores a Column or an Input.
  template <class Values>
  KOKKOS_FORCEINLINE_FUNCTION void write(int plane, const Values& values) const {
    facts.is_float ? write_as<float>(start_of(plane), values)
                   : write_as<double>(start_of(plane), values);
  }

  /// How far an entry may move from x, so that rounding does not take it beyond `max_step`.
  KOKKOS_FORCEINLINE_FUNCTION double longest_move(double x) const {
    return at_least((1 - 2 * precision()) * facts.max_step - precision() * fabs(x), 0.0);
  }

  /// Adds each `term(i)` to a sum.
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION void add(int slot, const Term& term) const {
    if (!tile_.counted) return;
    if (planes_.sums.exact) return add_without_rounding(slot, map(term));
    double lanes[Crew::lanes] = {};
    int i = 0;
    for (; i + Crew::lanes <= size; i += Crew::lanes) {
      TALWEG_INDEPENDENT
      for (int j = 0; j < Crew::lanes; ++j) lanes[j] += term(i + j);
    }
    for (int width = Crew::lanes / 2; width > 0; width /= 2) {
      for (int j = 0; j < width; ++j) lanes[j] += lanes[j + width];
    }
    double own = lanes[0];
    for (; i < size; ++i) own += term(i);
    const double total = crew_.sum(own);
    if (crew_.rank() == 0) partial(slot) += total;
  }

  /// Adds the products of all pairs of `count` Columns, which `column(k)` returns, to the sums from
  /// `first_slot` on.
  template <class MakeColumn>
  KOKKOS_FORCEINLINE_FUNCTION void add_gram(int first_slot, int count,
                                            const MakeColumn& column) const {
    constexpr int panel = Crew::panel;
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
    if (crew_.rank() == 0 && most > reinterpret_bits<std::int64_t>(maximum(slot)))
      maximum(slot) = reinterpret_bits<double>(most);
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION Entries(const Crew& crew, const PlanesView& planes,
                                      std::int64_t index)
      : facts(planes.facts[planes.tiles[index].parameter]),
        crew_(crew),
        planes_(planes),
        tile_(planes.tiles[index]),
        index_(index) {}

  KOKKOS_FORCEINLINE_FUNCTION double& partial(int slot) const {
    return planes_.sums.partials[index_ * planes_.sum_width + slot];
  }

  KOKKOS_FORCEINLINE_FUNCTION double& maximum(int slot) const {
    return planes_.maxima[index_ * PlanesView::most_maxima + slot];
  }

  KOKKOS_FORCEINLINE_FUNCTION void* start_of(int plane) const {
    const std::int64_t offset =
        plane >= 0 ? plane * tile_.state_pitch : (-1 - plane) * tile_.scratch_pitch;
    return static_cast<char*>(plane >= 0 ? tile_.state : tile_.scratch) +
           offset * (facts.is_float ? 4 : 8);
  }

  template <class T, class Values>
  KOKKOS_FORCEINLINE_FUNCTION void write_as(void* start, const Values& values) const {
    T* to = static_cast<T*>(start) + first_;
    const std::int64_t stride = crew_.threads();
    TALWEG_INDEPENDENT
    for (int i = 0; i < size; ++i) to[i * stride] = static_cast<T>(values[i]);
  }

  /// As integers, magnitudes have the same order, with NaN on top.
  template <class Term>
  KOKKOS_FORCEINLINE_FUNCTION std::int64_t largest_bits(const Term& term) const {
    std::int64_t most = 0;
    for (int i = 0; i < size; ++i)
      most = at_least(reinterpret_bits<std::int64_t>(double{term(i)}) & INT64_MAX, most);
    return crew_.most(most);
  }

  /// It is not inlined, because the many copies would take minutes to compile.
  __attribute__((noinline)) KOKKOS_FUNCTION void add_without_rounding(int slot,
                                                                      const Column& terms) const {
    const auto term = [&](int i) { return terms[i]; };
    add_exactly(SharedDigits{planes_.sums.totals[slot].digits}, term, size,
                reinterpret_bits<double>(largest_bits(term)), crew_.adders());
  }

  const Crew& crew_;
  const PlanesView& planes_;
  const PlaneTile tile_;
  const std::int64_t index_;
  int first_ = 0;
};

template <class Kernel>
struct EntriesOnHost {
  PlanesView planes;
  Kernel kernel;

  void operator()(std::int64_t tile) const {
    run_vectorized([&] { Entries<OneThread>::for_tile({}, planes, tile, kernel); });
  }
};

template <class Kernel>
struct EntriesOnDevice {
  PlanesView planes;
  Kernel kernel;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    Entries<WholeTeam>::for_tile({team}, planes, team.league_rank(), kernel);
  }
};

template <class Kernel>
void Planes::run(const std::string& label, const Kernel& kernel, int sums, bool has_maxima) {
  const PlanesView view = start_pass(sums);
  executor_.is_device()
      ? launch_teams(executor_, label, tiles_.size(), EntriesOnDevice<Kernel>{view, kernel})
      : launch_tasks(executor_, label, tiles_.size(), EntriesOnHost<Kernel>{view, kernel});
  finish_pass(sums, has_maxima);
}

}  // namespace talweg::detail
