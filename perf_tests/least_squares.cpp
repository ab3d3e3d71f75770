// Times Gauss-Newton's own work in an iteration, beside a bare dsyrk and Ceres. least_squares.py
// runs this, and SciPy.

#include "dense/worker.hpp"
#include "least_squares_problem.hpp"
#include "ranks.hpp"

namespace perf {
namespace {

using Host = Kokkos::DefaultHostExecutionSpace;
constexpr std::int64_t unknowns = DenseFit::unknowns;

DenseFit own_share() {
  int rank = 0;
  int ranks = 1;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const std::int64_t first = DenseFit::all_rows * rank / ranks;
  const std::int64_t rows = DenseFit::all_rows * (rank + 1) / ranks - first;
  DenseFit problem{rows, std::vector<double>(rows * unknowns)};
  talweg::fill_random(Host(), {problem.matrix.data(), {rows, unknowns}}, {1, 0},
                      "distribution=normal stddev=0.1",
                      talweg::Box{{DenseFit::all_rows, unknowns}, {first, 0}});
  return problem;
}

double dsyrk_seconds(std::vector<double>& jacobian) {
  using namespace talweg::detail;
  const Executor executor{Host()};
  Worker worker(executor, Worker::Mode::launching, false, "perf::dsyrk", {});
  std::vector<double> product(unknowns * unknowns);
  const Matrices<double> rows{{1, length(jacobian) / unknowns, unknowns}, jacobian.data()};
  return seconds_of([&] {
    gram<double>(worker, {{1, unknowns, unknowns}, product.data()}, rows.t());
  });
}

/// Times the second iteration: its trial, and the step that brings its Jacobian.
Measures one_round(DenseFit& problem) {
  std::vector<double> x(unknowns, 1);
  std::vector<double> residuals(problem.rows);
  std::vector<double> jacobian(problem.matrix.size());
  talweg::Optimizer optimizer(Host(), MPI_COMM_WORLD, "method=gauss_newton");
  optimizer.add("x", {x.data(), {unknowns}}).jacobian({jacobian.data(), {problem.rows, unknowns}});
  optimizer.residuals({residuals.data(), {problem.rows}});
  double own = 0;
  for (talweg::StepReport report; report.iterations < 2;) {
    problem.evaluate(x.data(), residuals.data(),
                     optimizer.wants_derivatives() ? jacobian.data() : nullptr);
    MPI_Barrier(MPI_COMM_WORLD);
    const bool is_timed = report.iterations == 1;
    const double seconds = seconds_of([&] { report = optimizer.step(); });
    if (!report.running()) throw std::runtime_error(report.text());
    own += is_timed ? seconds : 0;
  }
  return {{"talweg", own}, {"dsyrk", dsyrk_seconds(jacobian)}};
}

void enter_all() {
  enter("talweg/iteration", [](benchmark::State& state) {
    DenseFit problem = own_share();
    record(state, [&] { return one_round(problem); });
  })->Iterations(5);
#ifdef HAS_CERES
  enter("ceres/iteration", [](benchmark::State& state) {
    DenseFit problem = own_share();
    record(state, [&] {
      return Measures{{"Cholesky by Eigen", ceres_seconds(problem, false, false)},
                      {"Cholesky by LAPACK", ceres_seconds(problem, false, true)},
                      {"QR by LAPACK", ceres_seconds(problem, true, true)}};
    });
  })->Iterations(1);
#endif
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) { return perf::run_on_ranks(argc, argv, perf::enter_all); }
