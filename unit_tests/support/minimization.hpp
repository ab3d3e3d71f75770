#pragma once

#include <functional>
#include <string>

#include "support/scenario.hpp"

namespace test {

/// Returns the objective at `x`, and fills the gradient.
using Objective = std::function<double(const Values& x, Values& gradient)>;

/// Returns the Hessian at `x` times a direction.
using HessianProduct = std::function<Values(const Values& x, const Values& direction)>;

double rosenbrock(const Values& x, Values& gradient);

struct Limit {
  std::string name;
  Objective function;
  double lower, upper;
  bool is_linear = false;  ///< if so, its gradient is given once, as coefficients
};

struct Problem {
  Objective objective;
  Values start;
  Values lower{}, upper{}, weights{};  ///< may be empty
  HessianProduct hessian{};
  std::function<Values(const Values&)> preconditioner{};
  std::vector<Limit> constraints{};

  /// The same objective as half a sum of squares. It returns one residual, and fills its
  /// derivatives.
  std::function<double(const Values& x, std::int64_t row, Values& derivatives)> row{};
  std::int64_t rows = 0;
};

/// A solver, by default L-BFGS, on a problem whose vector is cut into one parameter for each kind,
/// "p0", "p1" and so on. Every rank evaluates the whole objective. For Gauss-Newton all
/// parameters are replicated, and the ranks share the rows, which fail where the objective does.
class Minimization {
 public:
  struct Setup {
    std::string options{};
    std::vector<Kind> kinds{Kind::box};
    std::uint64_t split = 1;
    bool alone = false;
    std::vector<ScalarType> types{ScalarType::float64};  ///< taken in turn
  };

  Minimization(Problem given, const Setup& setup);

  /// What the parameters hold, over all ranks.
  Values point() const;

  /// Fills the gradients, and returns the objective.
  double evaluate() const;

  /// Gives the constraints' values, and maybe fills their gradients.
  void give_constraints(bool with_gradients = true);

  /// Fills the arrays of a product with the Hessian or with the preconditioner.
  void multiply(talweg::Request request,
                const std::map<std::string, talweg::ProductArrays>& arrays) const;

  /// Has the optimizer call the problem's products. Otherwise step() answers its requests.
  void give_functions();

  /// Takes the step that follows `evaluate`.
  const talweg::StepReport& take(double value);

  /// Answers one request. Gradients that are not asked for are NaN.
  const talweg::StepReport& step();

  /// Until it ends, or has had that many steps in all.
  const talweg::StepReport& run(std::int64_t steps = 5000);

  Problem problem;
  std::vector<Piece> pieces;  ///< whose elements are places in the whole vector
  std::vector<Field> values, gradients;
  Optimizer optimizer;
  talweg::StepReport report;

 private:
  Values joined(const std::vector<Field>& fields) const;

  void fill_rows(const Values& x, bool has_failed) const;

  bool alone_, is_fit_;
  std::vector<std::int64_t> own_rows_;
  std::vector<Field> rows_;  ///< each parameter's Jacobian, and then the residuals
  std::vector<std::vector<Field>> constraint_gradients_;
};

}  // namespace test
