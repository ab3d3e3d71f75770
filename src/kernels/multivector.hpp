#pragma once

#include <vector>

#include "core/table.hpp"
#include "kernels/sums.hpp"

namespace talweg::detail {

/// A dense range of elements in each of several vectors. That of vector k starts k·pitch elements
/// after `first`.
struct Span {
  void* first;
  std::int64_t size, pitch;
  bool counted =
      true;  ///< whether it counts in dot products; false if another rank counts the same elements
};

/// Numbered vectors that are each made of the same Spans. A call reads its vectors from memory
/// once, however many terms it has, and allocates nothing.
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

  /// Waits for the dot product of each pair, over the counted spans. That of pair k is `of(0, k)`.
  const Sums& dots(const std::vector<Pair>& pairs);

  /// The largest absolute value of an element. A NaN counts as infinite.
  double largest(std::int64_t vector);

  /// After a call of `largest`, returns the largest absolute value within one span.
  double largest_in(std::int64_t span) const;

  /// to ← Σ coefficient·vector, in that order and in double. `to` may be one of the terms.
  void combine(std::int64_t to, const std::vector<Term>& terms);

  /// combine(), then dots(), with one trip to memory.
  const Sums& combine_for_dots(std::int64_t to, const std::vector<Term>& terms,
                               const std::vector<Pair>& pairs);

 private:
  const Executor& executor_;
  ScalarType type_;
  std::vector<std::int64_t> first_tiles_{0};  ///< of each span, and then the number of tiles
  Table<Span> tiles_;
  Table<Pair> pairs_;
  Table<Term> terms_;
  Table<double> maxima_;
  Sums sums_;
};

}  // namespace talweg::detail
