#pragma once

#include <vector>

#include "solvers/search/box_quadratic.hpp"

namespace talweg::detail {

/// A dual function, and its first two derivatives, at one point.
struct DualModel {
  int size = 0;
  double value = 0;
  double noise = 0;  ///< values that differ by less may differ in rounding alone
  double worth = 0;  ///< about how much the subproblem gains by its solution
  std::vector<double> gradient;
  std::vector<double> tolerance;  ///< an entry of the gradient that is no larger counts as 0
  std::vector<double> matrix;     ///< minus the Hessian

  double& curvature(int i, int j) { return matrix[static_cast<std::size_t>(i) * size + j]; }
};

class DualFunction {
 public:
  /// Fills the model. It takes one pass over all entries, and one allreduce.
  virtual void evaluate(const std::vector<double>& point, DualModel& model) = 0;

 protected:
  ~DualFunction() = default;
};

/// Solves a subproblem in its dual, by Newton's method. Such a function has one continuous
/// derivative, and it is flat in any direction that only moves entries which their bounds hold. So
/// steps keep within a trust region, and a line search finds the next bend.
///
/// Every rank does the same arithmetic on the same sums. Only the constructor allocates.
class DualAscent {
 public:
  /// The variables, in their order.
  struct Counts {
    int multipliers;  ///< between `lower` and `upper`; the function is concave in them
    int concave = 0;  ///< without bounds; it is strictly concave in them
    int convex = 0;   ///< its maximum over all others is strictly convex in these

    int total() const { return multipliers + concave + convex; }
  };

  explicit DualAscent(int capacity);

  /// Goes from `point` to the maximum, or with convex variables to the saddle point. The function's
  /// last evaluation is at the result. The multipliers are expected to be about as large as
  /// `scale`.
  void solve(DualFunction& function, Counts counts, double scale);

  const DualModel& model() const { return model_; }

  /// Once no entry of the gradient is more than this many times its tolerance, one more Newton step
  /// ends the search unchecked. That saves an evaluation, for a caller who needs only the point.
  double trusted_residual = 0;

  std::vector<double> point, lower, upper;

 private:
  void move_to(double step, const std::vector<double>& from, const std::vector<double>& along);
  void evaluate_at(double step, const std::vector<double>& from, const std::vector<double>& along);
  void maximize(bool must_step);
  double search_line(double slope);
  bool descend();
  bool is_step_short() const;
  double residual() const;
  double slope_along(const std::vector<double>& direction) const;
  void find_step(int count);
  void solve_within_box();

  double& reduced(int i, int j) { return reduced_[static_cast<std::size_t>(i) * model_.size + j]; }

  DualFunction* function_ = nullptr;
  Counts counts_{0};
  DualModel model_;
  int evaluations_ = 0;
  double radius_ = 1;
  bool is_first_descent_ = true;
  std::vector<double> origin_, step_, outer_origin_, outer_step_;

  // For the Newton step.
  std::vector<double> reduced_, right_side_;
  BoxQuadratic box_;
};

}  // namespace talweg::detail
