// Times L-BFGS's own work in an iteration, beside PETSc TAO's. lbfgs.py runs this, and SciPy.

#include <tuple>

#include "lbfgs_problem.hpp"
#include "ranks.hpp"

namespace perf {
namespace {

/// The seconds of an iteration, and the vectors of state.
std::pair<double, double> measure(const std::string& precision) {
  Quadratic problem;
  std::vector<double> x(problem.count);
  std::vector<double> gradient(problem.count);
  talweg::Optimizer optimizer(
      Kokkos::DefaultHostExecutionSpace(), MPI_COMM_WORLD,
      "method=lbfgs gradient_tolerance=0 objective_tolerance=0 history_precision=" + precision);
  optimizer
      .add("x", {x.data(), {problem.count}}, {gradient.data(), {problem.count}},
           talweg::Box{{unknowns}, {problem.first}})
      .bounds(-bound, bound);
  while (problem.own_seconds == 0) {
    const talweg::StepReport report = optimizer.step(problem.evaluate(x.data(), gradient.data()));
    if (!report.running()) throw std::runtime_error("L-BFGS has ended too early");
    if (report.accepted) problem.note(report.iterations);
  }
  return {problem.own_seconds,
          static_cast<double>(optimizer.state_bytes()) / 8 / static_cast<double>(problem.count)};
}

Measures one_round() {
  Measures measures;
  std::tie(measures["talweg"], measures["vectors"]) = measure("parameter");
  std::tie(measures["floats"], measures["float_vectors"]) = measure("float");
#ifdef HAS_PETSC
  measures["tao"] = tao_seconds();
#endif
  return measures;
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  return perf::run_on_ranks(argc, argv, [] {
    perf::enter("lbfgs/iteration", [](benchmark::State& state) {
      perf::record(state, perf::one_round);
    })->Iterations(3);
  });
}
