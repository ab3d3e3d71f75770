#include "algebra/vectors.hpp"

namespace talweg::detail {

Vectors::Vectors(const Executor& executor, const std::vector<Batch>& batches,
                 std::int64_t longest_queue)
    : comm_(batches.front().comm), totals_(longest_queue, batches.front().summation) {
  for (const Batch& batch : batches) {
    parts_.push_back({{executor, batch.type, batch.spans, longest_queue, batch.summation},
                      length(batch.parameters)});
  }
  reserve(longest_queue);
}

Vectors::Vectors(const Executor& executor, const Tensor& rows, std::int64_t size,
                 std::int64_t longest_queue)
    : totals_(longest_queue, Summation::plain) {
  parts_.push_back(
      {{executor, rows.type, {{rows.data, size, rows.shape[1]}}, longest_queue, Summation::plain},
       1});
  reserve(longest_queue);
}

void Vectors::reserve(std::int64_t longest_queue) {
  pairs_.reserve(longest_queue);
  results_.reserve(longest_queue);
  terms_.reserve(longest_queue);
  for (const Part& part : parts_) maxima_.resize(maxima_.size() + 3 * part.parameter_count);
}

void Vectors::queue_dot(std::int64_t first, std::int64_t second, double& result) {
  pairs_.push_back({first, second});
  results_.push_back(&result);
}

template <class LocalSums>
void Vectors::deliver_dots(const LocalSums& local_sums) {
  totals_.clear();
  for (Part& part : parts_) {
    const Sums& sums = local_sums(part.vectors);
    for (int k = 0; k < length(pairs_); ++k) totals_.add(k, sums, 0, k);
  }
  if (comm_ != nullptr) totals_.combine(*comm_);
  for (int k = 0; k < length(results_); ++k) *results_[k] = totals_[k];
  pairs_.clear();
  results_.clear();
}

void Vectors::finish_dots() {
  deliver_dots([&](MultiVector& part) -> const Sums& { return part.dots(pairs_); });
}

double Vectors::dot(std::int64_t first, std::int64_t second) {
  double result = 0;
  queue_dot(first, second, result);
  finish_dots();
  return result;
}

void Vectors::combine(std::int64_t to, std::initializer_list<Term> more) {
  terms_.insert(terms_.end(), more);
  for (Part& part : parts_) part.vectors.combine(to, terms_);
  terms_.clear();
}

void Vectors::combine_and_finish_dots(std::int64_t to) {
  deliver_dots(
      [&](MultiVector& part) -> const Sums& { return part.combine_for_dots(to, terms_, pairs_); });
  terms_.clear();
}

double Vectors::largest(std::int64_t vector) {
  double most = 0;
  for (Part& part : parts_) most = std::max(most, part.vectors.largest(vector));
  return comm_ != nullptr ? comm_->all_reduced(most, Reduce::max) : most;
}

const std::vector<double>& Vectors::largest_by_parameter(
    std::initializer_list<std::int64_t> vectors) {
  maxima_.clear();
  for (const std::int64_t vector : vectors) {
    for (Part& part : parts_) {
      part.vectors.largest(vector);
      for (std::int64_t i = 0; i < part.parameter_count; ++i)
        maxima_.push_back(part.vectors.largest_in(i));
    }
  }
  if (comm_ != nullptr) comm_->all_reduce(maxima_, Reduce::max);
  return maxima_;
}

}  // namespace talweg::detail
