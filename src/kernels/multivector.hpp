#pragma once

#include <initializer_list>
#include <limits>
#include <vector>

#include "core/table.hpp"
#include "kernels/sums.hpp"

namespace talweg::detail {

/// A dense range of elements in each of several vectors. That of vector k starts k·pitch elements
/// after `first`.
struct Span {
  static constexpr std::int64_t no_floats = std::numeric_limits<std::int64_t>::max();

  void* first;
  std::int64_t size, pitch;
  /// Whether it counts in dot products. It is false if another rank counts the same elements.
  bool counted = true;
  /// The vectors from `first_float` on hold floats, whatever the type of the others. Their ranges
  /// start at `floats`, and are `pitch` floats apart.
  void* floats = nullptr;
  std::int64_t first_float = no_floats;
};

/// Numbered vectors that are each made of the same Spans. A call reads its vectors from memory
/// once, however many terms it has, and allocates nothing. A vector among Span::floats may be a
/// term or the result of a sum, or the first of a Pair. It has no maxima.
class MultiVector {
 public:
  struct Pair {
    std::int64_t first, second;
  };

  struct Term {
    std::int64_t vector;
    double coefficient;
  };

  /// No call has more than `most` pairs or terms.
  MultiVector(const Executor& executor, ScalarType type, const std::vector<Span>& spans,
              std::int64_t most, Summation summation);

  /// How many vectors' largest values can be on their way at once.
  static constexpr int most_maxima = 3;

  /// Queues the dot product of each pair, over the counted spans.
  void start_dots(const std::vector<Pair>& pairs);

  /// Waits for those. That of pair k is `of(0, k)`.
  const Sums& dots();

  /// Queues the search for the largest absolute value in each span of each of these vectors. A NaN
  /// counts as infinite.
  void start_maxima(std::initializer_list<std::int64_t> vectors);

  /// Waits for those. That of vector k in a span is `of(span, k)`.
  const Partials& maxima();

  /// to ← Σ coefficient·vector, in that order and in double. `to` may be one of the terms.
  void combine(std::int64_t to, const std::vector<Term>& terms);

  /// combine(), then start_dots(), with one trip to memory.
  void combine_and_start_dots(std::int64_t to, const std::vector<Term>& terms,
                              const std::vector<Pair>& pairs);

 private:
  const Executor& executor_;
  ScalarType type_;
  Table<Span> tiles_;
  Table<Pair> pairs_;
  Table<Term> terms_;
  Partials maxima_;
  Sums sums_;
};

}  // namespace talweg::detail
