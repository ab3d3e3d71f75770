#pragma once

#include "algebra/curvature_model.hpp"

namespace talweg::detail {

/// The numbers that go with L-BFGS's pairs (s, y). The pairs lie in a ring of slots.
///
/// A ring of floats must hold pairs in any units. So it holds s/σ and y/η, where σ and η are powers
/// of 2 near the two norms, and the products below are of those. The line search then has a pair of
/// vectors of its own, in the parameter's type, which comes before the ring.
struct LbfgsHistory {
  std::int64_t pairs = 0;      ///< they are in the slots just before `next_slot`
  std::int64_t next_slot = 0;  ///< where the next pair will be
  double scale = 1;            ///< sᵀy/yᵀH₀y of the newest pair

  double preconditioned_scale = 1;  ///< the last `scale` for which H₀ was the preconditioner
  std::vector<double> s_dot_y;  ///< sᵢᵀyⱼ at i·slots + j, where pair i is not newer than pair j
  std::vector<double> s_dot_gradient;  ///< by slot, with the gradient where it is not held
  std::vector<double> ratios;          ///< σ/η by slot; it is empty unless the ring holds floats

  bool keeps_floats() const { return !ratios.empty(); }
  double ratio(std::int64_t slot) const { return keeps_floats() ? ratios[slot] : 1; }
  std::int64_t slots() const { return length(s_dot_gradient); }
  void declare(StateRecord& record);
};

/// The two-loop recursion (Nocedal 1980). Stored products sᵢᵀyⱼ stand in for the inner products of
/// each loop. So a loop is one pass for its dot products, one allreduce, and one pass to combine.
///
/// The caller's preconditioner takes the place of H₀. It multiplies work, into direction.
class TwoLoop final : public CurvatureModel {
 public:
  TwoLoop(SearchWorkspace& workspace, LbfgsHistory& history);

  bool has_curvature() const override { return history_.pairs > 0; }
  void forget_curvature() override { history_.pairs = 0; }
  std::int64_t spare_slot() const override {
    return history_.keeps_floats() ? 0 : history_.next_slot;
  }
  void free_spare_slot() override {
    history_.pairs = std::min(history_.pairs, history_.slots() - 1);
  }
  bool allows_fused_accept() const override { return has_plain_metric(); }

  Request begin_arrival() override;
  bool arrive(bool has_step, bool is_freed) override;
  void reconsider() override;
  Request begin_direction() override;
  Request continue_direction(double) override;

 private:
  /// Whether H₀ is a multiple of I, which saves passes.
  bool has_plain_metric() const {
    return !workspace_.is_preconditioned() && workspace_.sizes.is_uniform() &&
           !workspace_.state.is_relative;
  }

  /// The slot of the pair that is `age` older than the newest.
  std::int64_t slot(std::int64_t age) const {
    const std::int64_t behind = history_.next_slot - 1 - age;
    return behind < 0 ? behind + history_.slots() : behind;
  }

  /// The vectors of a slot of the ring.
  std::int64_t s(std::int64_t slot) const {
    return Vector::s(slot + (history_.keeps_floats() ? 1 : 0));
  }
  std::int64_t y(std::int64_t slot) const {
    return Vector::y(slot + (history_.keeps_floats() ? 1 : 0));
  }

  double& s_dot_y(std::int64_t older, std::int64_t newer) {
    return history_.s_dot_y[older * history_.slots() + newer];
  }

  /// Calls `visit(slot)` for the pairs with ages in [from, to), in loops that vectorise.
  template <class Visit>
  void for_slots(std::int64_t from, std::int64_t to, Visit visit) const;

  double y_dot_scaled_y(std::int64_t slot);
  void store_floats(double s_square, double y_square);
  void first_loop();
  void queue_second_loop_dots();
  void second_loop();

  SearchWorkspace& workspace_;
  Vectors& vectors_;
  SearchKernels& kernels_;
  LbfgsHistory& history_;
  std::vector<double> alphas_, betas_;  ///< by slot; each is times sᵀy until its loop reaches it
};

}  // namespace talweg::detail
