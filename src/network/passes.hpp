#pragma once

#include "network/job.hpp"
#include "network/model.hpp"

namespace talweg::detail {

/// Runs jobs on a model. Each worker takes a fixed stretch of the points and keeps its own sums,
/// which are then added in order, so there are no atomics. Its memory only grows.
class Passes {
 public:
  explicit Passes(const Model& model) : model_(model) {}

  /// Queues one launch, and one more for each kind of sum that several workers have.
  void run(const Job& job);

  /// Waits for the last job, and returns the sum of its points' losses.
  double loss();

  /// The last job's factors, as Strip::add_factors lays them out.
  const void* factors() const { return factors_; }

 private:
  template <class T>
  void run_as(const Job& job);

  const Model& model_;
  Tensor scratch_;
  Results<double> losses_;
  const void* factors_ = nullptr;
  std::int64_t workers_ = 0;
};

}  // namespace talweg::detail
