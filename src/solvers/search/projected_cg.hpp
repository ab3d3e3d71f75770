#pragma once

#include "solvers/search/descent_passes.hpp"

namespace talweg::detail {

/// The numbers of the state vectors of conjugate gradients.
struct CgVector {
  enum : int {
    step = Vector::direction,         ///< p, the solution so far
    free_residual = work_vector + 1,  ///< r on the free entries
    scaled_residual,                  ///< z, the preconditioner or H₀ times that
    conjugate,                        ///< d, the direction to multiply
    product,                          ///< H·d
    residual,                         ///< r = g + H·p
  };
};

/// The numbers of one run of ProjectedCg. With its vectors, they are all that it needs to go on.
struct CgState {
  enum class Stage {
    preconditioning,
    multiplying,  ///< a conjugate direction
    projecting,   ///< multiplying the part of a step that is left beyond the first bound
  };

  /// Why it has finished.
  enum class Result { solved, at_trust_boundary, out_of_products, failed };

  void declare(StateRecord& record);

  // The caller sets these.
  double radius = 0;
  double forcing = 0;  ///< it is solved once the residual has fallen to this share of the first
  std::int64_t most_products = 0;
  double gain = 0;  ///< turns the first scaled residual into a direction of a step's length

  Stage stage = Stage::multiplying;
  Result result = Result::solved;
  std::int64_t products = 0;
  bool restarts = true;               ///< whether the present direction is one of steepest descent
  bool releases = true;               ///< whether it may take entries off their bounds
  bool meets_trust_boundary = false;  ///< whether the trust region has cut the present step short
  double first_square = 0, square = 0;  ///< rᵀH₀r over the entries that are not held
  double curvature = 0;                 ///< dᵀHd
  double z_dot_product = 0;             ///< zᵀHd, which makes the next direction conjugate to d
  double bound_step = 0,
         trust_step = 0;    ///< the steps along d to the nearest bound, and to the trust boundary
  double last_change = 0;   ///< the last step's part of `model_change`
  double model_change = 0;  ///< gᵀp + ½·pᵀHp
};

/// Minimizes the model gᵀp + ½·pᵀHp within the bounds and a trust region, by conjugate gradients.
///
/// As in Steihaug (1983), it stops at the edge of the trust region, where negative curvature also
/// leads. The region is a box, so that it means the same with any preconditioner and on any mesh.
///
/// The bounds are handled as in Dostál's MPRGP. A step that crosses bounds is projected, which
/// takes one more product. The next direction is made conjugate to the projected step, which takes
/// a third of the products that a restart would on an obstacle problem. It restarts to release
/// entries from their bounds, once those have most of the residual. So the set of held entries can
/// change many times between two evaluations.
class ProjectedCg {
 public:
  ProjectedCg(Vectors& vectors, CgState& state) : vectors_(vectors), state_(state) {}

  /// The search sets these before each call.
  bool is_relative = false, is_preconditioned = false;

  // Each of these returns Request::none once the solution is in the vector `direction`.
  Request begin();
  Request take_answer(double product_factor);

  /// Goes on after it has finished as solved, because the forcing term has been lowered.
  Request go_on();

 private:
  void advance(double step, double slope, double product_factor);
  void restart();
  bool is_solved() const;
  Request ask_for_product();
  Request take_product(double slope, double product_factor);
  Request take_projection(double slope, double product_factor);
  Request finish(CgState::Result result);

  Vectors& vectors_;
  CgState& state_;
  double waiting_square_ = 0;  ///< the part of CgState::square that is on waiting entries
};

}  // namespace talweg::detail
