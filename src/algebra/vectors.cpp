#include "algebra/vectors.hpp"

namespace talweg::detail {

SearchVectors::SearchVectors(const Executor& executor, const std::vector<Batch>& batches,
                             std::int64_t history)
    : comm_(*batches.front().comm), totals_(most_dots(history), batches.front().summation) {
  for (const Batch& batch : batches) {
    parts_.push_back({{executor, batch.type, batch.spans, most_dots(history), batch.summation},
                      make_passes(executor, batch, history),
                      length(parameters_),
                      length(batch.parameters)});
    parameters_.insert(parameters_.end(), batch.parameters.begin(), batch.parameters.end());
  }
  gauges_.resize(parameters_.size());
  maxima_.reserve(3 * parameters_.size());
}

void SearchVectors::run(SearchPass pass, const PassArguments& arguments) {
  for (Part& part : parts_) part.passes->run(pass, arguments, &gauges_[part.first]);
}

const std::vector<double>& SearchVectors::largest_by_parameter(
    std::initializer_list<std::int64_t> vectors) {
  maxima_.clear();
  for (const std::int64_t vector : vectors) {
    for (Part& part : parts_) {
      part.planes.largest(vector);
      for (std::int64_t i = 0; i < part.count; ++i) maxima_.push_back(part.planes.largest_in(i));
    }
  }
  comm_.all_reduce(maxima_, Reduce::max);
  return maxima_;
}

template <class Find>
const Totals& SearchVectors::add_up(std::int64_t count, const Find& find) {
  totals_.clear();
  for (Part& part : parts_) {
    const Sums& sums = find(part.planes);
    for (int k = 0; k < count; ++k) totals_.add(k, sums, 0, k);
  }
  totals_.combine(comm_);
  return totals_;
}

const Totals& SearchVectors::dots(const std::vector<MultiVector::Pair>& pairs) {
  return add_up(length(pairs), [&](MultiVector& planes) -> const Sums& { return planes.dots(pairs); });
}

const Totals& SearchVectors::combine_for_dots(std::int64_t to,
                                              const std::vector<MultiVector::Term>& terms,
                                              const std::vector<MultiVector::Pair>& pairs) {
  return add_up(length(pairs), [&](MultiVector& planes) -> const Sums& {
    return planes.combine_for_dots(to, terms, pairs);
  });
}

double SearchVectors::largest(std::int64_t vector) {
  double most = 0;
  for (Part& part : parts_) most = std::max(most, part.planes.largest(vector));
  return comm_.all_reduced(most, Reduce::max);
}

void SearchVectors::combine(std::int64_t to, const std::vector<MultiVector::Term>& terms) {
  for (Part& part : parts_) part.planes.combine(to, terms);
}

}  // namespace talweg::detail
