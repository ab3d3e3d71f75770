#pragma once

#include <functional>
#include <string>

#include "support/scenario.hpp"

namespace test {

/// Returns the objective at `x`, and fills the gradient.
using Objective = std::function<double(const Values& x, Values& gradient)>;

double rosenbrock(const Values& x, Values& gradient);

struct Problem {
  Objective objective;
  Values start;
  Values lower{}, upper{}, weights{};  ///< may be empty
};

/// L-BFGS on a problem whose vector is cut into one parameter for each kind, "p0", "p1" and so on.
/// Every rank evaluates the whole objective.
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

  const talweg::StepReport& step() { return report = optimizer.step(evaluate()); }

  /// Until it ends, or has had that many evaluations in all.
  const talweg::StepReport& run(std::int64_t evaluations = 5000);

  Problem problem;
  std::vector<Piece> pieces;  ///< whose elements are places in the whole vector
  std::vector<Field> values, gradients;
  Optimizer optimizer;
  talweg::StepReport report;

 private:
  bool alone_;
};

}  // namespace test
