#pragma once

#include "solvers/rows/linearization.hpp"

namespace talweg::detail {

/// Finds the δ that minimizes ‖b + J·δ‖² + λ·Σ (δᵢ/sᵢ)², in the form that a Linearization has. An
/// entry whose scale sᵢ is 0 is held at 0. All calls are collective, and give every rank the same
/// numbers.
class DampedSystem {
 public:
  DampedSystem(RowWorkspace& space, const Linearization& model) : space_(space), model_(model) {}

  /// Call this once the model has changed.
  void forget() { scales_.clear(); }

  /// Prepares `solve`, unless that has been done for these arguments. Returns what GramSum::factor
  /// does.
  double factor(const HostVector& scales, double damping);

  /// Solves with b = r + J·move. With a `trial`, its residuals take the place of r, and the model
  /// must keep its rows.
  void solve(const HostVector& move, HostVector& step, const TrialRows* trial = nullptr);

  /// ‖J·v‖².
  double curvature(const HostVector& v);

  /// In Form::parameters, after `factor`: the lower triangle of (S·JᵀJ·S + λ·I)⁻¹, where S has the
  /// scales on its diagonal.
  HostVector inverse();

  /// For Form::cg: the share of the right-hand side that may be left, and the most iterations.
  double cg_tolerance = 0;
  std::int64_t most_cg_iterations = 0;
  std::int64_t cg_iterations = 0;  ///< of the last solve
  bool is_cg_unfinished = false;   ///< whether that has ended short of the tolerance

 private:
  void form_row_products(const HostVector& scales);
  void multiply_square(const HostVector& v, double share_of_residuals, HostVector& result);
  void solve_by_cg(HostVector& x);

  RowWorkspace& space_;
  const Linearization& model_;
  MatrixBuffer factor_, row_products_, device_scales_;
  HostVector scales_, product_;
  double damping_ = 0, pivot_share_ = 0;
};

}  // namespace talweg::detail
