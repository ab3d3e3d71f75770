#pragma once

#include "network/job.hpp"
#include "network/model.hpp"

namespace talweg::detail {

/// The residuals and the Jacobian that a network keeps for a least-squares method.
class NetworkRows {
 public:
  explicit NetworkRows(const Model& model) : model_(model) {}

  /// Tells the job where its rows go: after those that are there if it adds, and else first.
  void make_room(Job& job, bool with_jacobian);

  /// Binds all rows to the optimizer. `parameters` has each layer's weight, and then its bias.
  void bind(Optimizer& optimizer, std::vector<Parameter>& parameters) const;

 private:
  const Model& model_;
  Tensor columns_;  ///< (weights + 1, capacity), where the residuals come last
  std::int64_t count_ = 0;
};

}  // namespace talweg::detail
