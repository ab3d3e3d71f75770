#include "algebra/vectors.hpp"

#include <algorithm>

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
  for (const Part& part : parts_)
    maxima_.resize(maxima_.size() + MultiVector::most_maxima * part.parameter_count);
}

void Vectors::queue_dot(std::int64_t first, std::int64_t second, double& result) {
  pairs_.push_back({first, second});
  results_.push_back(&result);
}

void Vectors::deliver_dots() {
  totals_.clear();
  for (Part& part : parts_) {
    const Sums& sums = part.vectors.dots();
    for (int k = 0; k < length(pairs_); ++k) totals_.add(k, sums, 0, k);
  }
  if (comm_ != nullptr) totals_.combine(*comm_);
  for (int k = 0; k < length(results_); ++k) *results_[k] = totals_[k];
  pairs_.clear();
  results_.clear();
}

void Vectors::finish_dots() {
  for (Part& part : parts_) part.vectors.start_dots(pairs_);
  deliver_dots();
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
  for (Part& part : parts_) part.vectors.combine_and_start_dots(to, terms_, pairs_);
  deliver_dots();
  terms_.clear();
}

double Vectors::largest(std::int64_t vector) {
  start_largest({vector});
  return finish_largest();
}

const std::vector<double>& Vectors::largest_by_parameter(
    std::initializer_list<std::int64_t> vectors) {
  start_largest(vectors);
  return finish_largest_by_parameter();
}

void Vectors::start_largest(std::initializer_list<std::int64_t> vectors) {
  measured_vectors_ = static_cast<int>(vectors.size());
  for (Part& part : parts_) part.vectors.start_maxima(vectors);
}

void Vectors::collect_own_maxima() {
  std::int64_t parameters = 0;
  for (const Part& part : parts_) parameters += part.parameter_count;
  maxima_.resize(measured_vectors_ * parameters);
  std::int64_t parameter = 0;
  for (Part& part : parts_) {
    const Partials& found = part.vectors.maxima();
    for (std::int64_t i = 0; i < part.parameter_count; ++i, ++parameter) {
      for (int k = 0; k < measured_vectors_; ++k)
        maxima_[k * parameters + parameter] = found.of(i, k);
    }
  }
}

double Vectors::finish_largest() {
  collect_own_maxima();
  const double most = *std::max_element(maxima_.begin(), maxima_.end());
  return comm_ != nullptr ? comm_->all_reduced(most, Reduce::max) : most;
}

const std::vector<double>& Vectors::finish_largest_by_parameter() {
  collect_own_maxima();
  if (comm_ != nullptr) comm_->all_reduce(maxima_, Reduce::max);
  return maxima_;
}

}  // namespace talweg::detail
