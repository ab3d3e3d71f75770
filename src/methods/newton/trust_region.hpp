#pragma once

#include "methods/newton/options.hpp"
#include "solvers/search/projected_cg.hpp"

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
class TrustRegion final : public DescentSearch {
 public:
  TrustRegion(const Setup& setup, DescentState& descent, TrustRegionState& state);

 private:
  bool has_curvature() const override { return !own_.is_steepest; }
  void forget_curvature() override { own_.is_steepest = true; }
  void begin_problem() override { own_ = {}; }
  bool aims_at_minimum() const override;
  bool needs_products() const override { return has_curvature(); }
  Request accept_point(const Arrival& arrival) override;
  Request begin_direction() override;
  Request continue_direction() override;

  const NewtonOptions& own_options() const { return options<NewtonOptions>(); }
  std::int64_t unknowns() const { return static_cast<std::int64_t>(vectors_.unknowns()); }
  void update_radius();
  void update_forcing(double gradient_norm);
  double forcing_to_use() const;
  std::int64_t most_products() const;
  ProjectedCg& cg();
  Request check_solution(Request request);

  TrustRegionState& own_;
  ProjectedCg cg_;
};

}  // namespace talweg::detail
