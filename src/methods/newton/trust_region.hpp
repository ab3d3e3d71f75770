#pragma once

#include "algebra/projected_cg.hpp"
#include "methods/newton/options.hpp"

namespace talweg::detail {

/// What Newton's method keeps from one direction to the next.
struct TrustRegionState {
  void declare(StateRecord& record);

  double radius = 0;   ///< as Sizes::length measures it; 0 until the first direction sets it
  double forcing = 1;  ///< Eisenstat and Walker's η, before the options limit it
  std::int64_t longest_solve = 0;  ///< the most products that a direction has taken
  bool is_steepest = false;        ///< whether it has fallen back to steepest descent
  /// Whether the last full Newton step was far too short, as it is if the products are too large.
  bool falls_short = false;
  CgState cg;
};

/// Newton's directions, from conjugate gradients within a trust region.
class TrustRegion final : public CurvatureModel {
 public:
  TrustRegion(const Executor& executor, const std::vector<Batch>& batches,
              SearchWorkspace& workspace, TrustRegionState& state);

  bool has_curvature() const override { return !state_.is_steepest; }
  void forget_curvature() override { state_.is_steepest = true; }
  void begin_problem() override { state_ = {}; }
  bool aims_at_minimum() const override;
  bool is_exact() const override;
  bool needs_products() const override { return has_curvature(); }

  bool arrive(bool has_step, bool is_freed) override;
  void reconsider() override { workspace_.kernels.run(SearchPass::free_part); }
  Request begin_direction() override;
  Request continue_direction(double product_factor) override;

 private:
  const NewtonOptions& options() const {
    return static_cast<const NewtonOptions&>(workspace_.stopping->options());
  }
  void update_radius();
  void update_forcing(double gradient_before);
  double forcing_to_use() const;
  std::int64_t most_products() const;
  Request check_solution(Request request);

  SearchWorkspace& workspace_;
  SearchState& search_;
  TrustRegionState& state_;
  ProjectedCg cg_;
  std::int64_t unknowns_ = 0;
};

}  // namespace talweg::detail
