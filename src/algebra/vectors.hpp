#pragma once

#include <initializer_list>
#include <vector>

#include "algebra/batch.hpp"
#include "comm/totals.hpp"

namespace talweg::detail {

/// Numbered vectors that each run over all of a solver's parameters, in either type and any layout.
/// No call allocates. Those that return numbers are collective, with one allreduce each.
///
/// Dot products and the terms of a sum are first queued, so that one pass over memory serves any
/// number of them:
///
///     vectors.queue_dot(s, y, curvature);
///     vectors.queue_dot(y, y, square);
///     vectors.finish_dots();  // sets both numbers
class Vectors {
 public:
  using Term = MultiVector::Term;

  /// The vectors are the state arrays of the batches' parameters. No queue may grow longer than
  /// `longest_queue`.
  Vectors(const Executor& executor, const std::vector<Batch>& batches, std::int64_t longest_queue);

  /// The vectors are the rows of a dense matrix that every rank has alike, so nothing is reduced.
  /// Only the first `size` elements of a row count.
  Vectors(const Executor& executor, const Tensor& rows, std::int64_t size,
          std::int64_t longest_queue);

  /// The next finish_dots() sets `result` to the dot product of the two vectors.
  void queue_dot(std::int64_t first, std::int64_t second, double& result);
  void finish_dots();

  /// Returns one dot product, and finishes any that are queued.
  double dot(std::int64_t first, std::int64_t second);

  /// The next combine() adds coefficient·vector.
  void queue_term(std::int64_t vector, double coefficient) {
    terms_.push_back({vector, coefficient});
  }

  /// Sets the vector `to` to the sum of the queued terms and `more`. It may be one of those terms.
  void combine(std::int64_t to, std::initializer_list<Term> more = {});

  /// Does combine() and then finish_dots(), with one pass over memory.
  void combine_and_finish_dots(std::int64_t to);

  /// The largest absolute value of an entry. A NaN counts as infinite.
  double largest(std::int64_t vector);

  /// The largest absolute value in each parameter: for all parameters of the first vector, then for
  /// all of the second, and so on. It takes up to three vectors.
  const std::vector<double>& largest_by_parameter(std::initializer_list<std::int64_t> vectors);

  /// The two halves of each of the last two functions. On a device, a dot product between the
  /// halves waits for both results at once. The vectors may change as soon as this has returned.
  void start_largest(std::initializer_list<std::int64_t> vectors);
  double finish_largest();
  const std::vector<double>& finish_largest_by_parameter();

 private:
  /// The parameters of one type.
  struct Part {
    MultiVector vectors;
    std::int64_t parameter_count;
  };

  void reserve(std::int64_t longest_queue);

  /// Adds up the dot products over parts and ranks, and hands them out.
  void deliver_dots();

  void collect_own_maxima();

  const Comm* comm_ = nullptr;
  std::vector<Part> parts_;
  std::vector<MultiVector::Pair> pairs_;
  std::vector<double*> results_;
  std::vector<Term> terms_;
  Totals totals_;
  int measured_vectors_ = 0;
  std::vector<double> maxima_;
};

}  // namespace talweg::detail
