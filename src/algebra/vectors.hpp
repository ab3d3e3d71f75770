#pragma once

#include <array>
#include <memory>

#include "comm/totals.hpp"
#include "kernels/multivector.hpp"
#include "algebra/search_kernels.hpp"
#include "algebra/search_state.hpp"

namespace talweg::detail {

/// L-BFGS's vectors over all parameters, of either type and any layout. Parameters are numbered
/// batch by batch.
class SearchVectors {
 public:
  SearchVectors(const Executor& executor, const std::vector<Batch>& batches, std::int64_t history);

  const std::vector<ParameterStep*>& parameters() const { return parameters_; }

  /// What the passes know of each parameter's size. Sizes fills them.
  std::vector<Gauge>& gauges() { return gauges_; }

  void run(SearchPass pass, const PassArguments& arguments = {});

  /// The most pairs or terms in one call.
  static std::int64_t most_dots(std::int64_t history) { return 2 * history + 5; }

  /// These four are collective, with one allreduce each.
  const Totals& dots(const std::vector<MultiVector::Pair>& pairs);
  const Totals& combine_for_dots(std::int64_t to, const std::vector<MultiVector::Term>& terms,
                                 const std::vector<MultiVector::Pair>& pairs);
  double largest(std::int64_t vector);

  /// For each of up to three vectors in turn, the largest entry of each parameter.
  const std::vector<double>& largest_by_parameter(std::initializer_list<std::int64_t> vectors);

  void combine(std::int64_t to, const std::vector<MultiVector::Term>& terms);

 private:
  /// The parameters of one type.
  struct Part {
    MultiVector planes;
    std::unique_ptr<Passes> passes;
    std::int64_t first, count;
  };

  template <class Find>
  const Totals& add_up(std::int64_t count, const Find& find);

  const Comm& comm_;
  std::vector<ParameterStep*> parameters_;
  std::vector<Gauge> gauges_;
  std::vector<Part> parts_;
  Totals totals_;
  std::vector<double> maxima_;
};

}  // namespace talweg::detail
