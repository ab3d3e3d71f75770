#include <ceres/ceres.h>

#include <stdexcept>

#include "least_squares_problem.hpp"

namespace perf {
namespace {

/// All rows in one block, which spares Ceres any work for each row.
class Residuals final : public ceres::SizedCostFunction<ceres::DYNAMIC, DenseFit::unknowns> {
 public:
  explicit Residuals(DenseFit& problem) : problem_(problem) {
    set_num_residuals(static_cast<int>(problem.rows));
  }

  bool Evaluate(const double* const* x, double* residuals, double** jacobians) const override {
    problem_.evaluate(x[0], residuals, jacobians != nullptr ? jacobians[0] : nullptr);
    return true;
  }

 private:
  DenseFit& problem_;
};

/// Notes Ceres's own time at the end of each iteration.
struct Stopwatch final : ceres::IterationCallback {
  explicit Stopwatch(const DenseFit& timed) : problem(timed) {}

  ceres::CallbackReturnType operator()(const ceres::IterationSummary& iteration) override {
    marks.push_back(iteration.cumulative_time_in_seconds - problem.seconds);
    return ceres::SOLVER_CONTINUE;
  }

  const DenseFit& problem;
  std::vector<double> marks;
};

}  // namespace

double ceres_seconds(DenseFit& problem, bool by_qr, bool by_lapack) {
  std::vector<double> x(DenseFit::unknowns, 1);
  ceres::Problem fit;
  fit.AddResidualBlock(new Residuals(problem), nullptr, x.data());
  Stopwatch stopwatch(problem);
  ceres::Solver::Options options;
  options.linear_solver_type = by_qr ? ceres::DENSE_QR : ceres::DENSE_NORMAL_CHOLESKY;
  options.dense_linear_algebra_library_type = by_lapack ? ceres::LAPACK : ceres::EIGEN;
  options.max_num_iterations = 2;
  options.callbacks.push_back(&stopwatch);
  ceres::Solver::Summary summary;
  ceres::Solve(options, &fit, &summary);
  if (stopwatch.marks.size() != 3) throw std::runtime_error(summary.FullReport());
  return stopwatch.marks[2] - stopwatch.marks[1];  // the first one also touches its memory
}

}  // namespace perf
