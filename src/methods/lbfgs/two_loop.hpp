#pragma once

#include "solvers/search/descent_search.hpp"

namespace talweg::detail {

/// The numbers that go with L-BFGS's pairs (s, y). The pairs lie in a ring of slots.
///
/// A ring of floats must hold pairs in any units. So it holds s/σ and y/η, where σ and η are powers
/// of 2 near the two norms, and the products below are of those. The line search then has a pair of
/// vectors of its own, in the parameter's type, which comes before the ring.
struct LbfgsHistory {
  std::int64_t pairs = 0;      ///< they are in the slots just before `next_slot`
  std::int64_t next_slot = 0;  ///< where the next pair will be

  double preconditioned_scale =
      1;  ///< sᵀy/yᵀH₀y of the newest pair, where H₀ is the preconditioner
  std::vector<double> s_dot_y;  ///< sᵢᵀyⱼ at i·slots + j, where pair i is not newer than pair j
  std::vector<double> s_dot_gradient;  ///< by slot, with the gradient where it is not held
  std::vector<double> ratios;          ///< σ/η by slot; it is empty unless the ring holds floats

  bool keeps_floats() const { return !ratios.empty(); }
  double ratio(std::int64_t slot) const { return keeps_floats() ? ratios[slot] : 1; }
  std::int64_t slots() const { return length(s_dot_gradient); }
  void declare(StateRecord& record);
};

/// The two-loop recursion (Nocedal 1980). Stored products sᵢᵀyⱼ stand in for the inner products of
/// each loop. So an iteration reads the history three times: every s as the step is measured, every
/// y as the point is accepted, and every s as the direction is finished.
///
/// The caller's preconditioner takes the place of H₀. It multiplies `work`, into the direction.
class TwoLoop final : public DescentSearch {
 public:
  TwoLoop(const Setup& setup, DescentState& state, LbfgsHistory& history);

 private:
  bool has_curvature() const override { return history_.pairs > 0; }
  void forget_curvature() override { history_.pairs = 0; }
  void measure(int gradient, bool is_trial) override;
  Request accept_point(const Arrival& arrival) override;
  void continue_arrival() override;
  Request begin_direction() override;
  Request continue_direction() override;

  /// The slot of the pair that is `age` older than the newest.
  std::int64_t slot(std::int64_t age) const {
    const std::int64_t behind = history_.next_slot - 1 - age;
    return behind < 0 ? behind + history_.slots() : behind;
  }

  /// The vector s of a slot of the ring, which its y follows.
  int s(std::int64_t slot) const {
    return work_vector + 1 + 2 * static_cast<int>(slot + (history_.keeps_floats() ? 1 : 0));
  }

  /// Where a trial's s goes.
  int trial_s() const { return history_.keeps_floats() ? work_vector + 1 : s(history_.next_slot); }

  double& s_dot_y(std::int64_t older, std::int64_t newer) {
    return history_.s_dot_y[older * history_.slots() + newer];
  }

  int pairs() const { return static_cast<int>(history_.pairs); }
  bool add_pair(double curvature_share);
  void store_floats(double s_square, double y_square);
  void first_loop(DirectionPlan plan);
  void second_loop(double scale);

  LbfgsHistory& history_;
  std::vector<double> alphas_, betas_;  ///< by age; each is times sᵀy until its loop reaches it
  double y_square_ = 0;                 ///< yᵀH₀y of the newest pair
  /// Whether the first loop has run since the last evaluation, and nothing has used its result yet.
  bool has_first_loop_ = false;
};

}  // namespace talweg::detail
