// `mma` and `sqp` on large problems: their memory, their allreduces, and for `sqp` its evaluations
// beside those of PETSc TAO's augmented Lagrangian.

#include <malloc.h>

#include "constrained_problem.hpp"
#include "memory.hpp"
#include "ranks.hpp"

namespace {
std::int64_t allreduces = 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): MPI's profiling interface takes this name.
int MPI_Allreduce(const void* sendbuf, void* recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                  MPI_Comm comm) {
  ++allreduces;
  return PMPI_Allreduce(sendbuf, recvbuf, count, datatype, op, comm);
}

namespace perf {
namespace {

constexpr double no_limit = std::numeric_limits<double>::infinity();

/// Runs a method with default options, and the last `count` of the problem's constraints. Without
/// `has_equalities`, the equalities become upper limits.
Measures solve(ConstrainedFit& problem, const std::string& method, int count, bool has_equalities) {
  std::vector<double> x(problem.size, ConstrainedFit::start);
  std::vector<double> gradient(problem.size);
  const auto tensor = [&](std::vector<double>& array) {
    return talweg::Tensor(array.data(), {problem.size});
  };
  malloc_trim(0);  // so that what earlier runs have freed counts again
  const PeakMemory memory;
  talweg::Optimizer optimizer(Kokkos::DefaultHostExecutionSpace(), MPI_COMM_WORLD,
                              "method=" + method);
  optimizer.add("x", tensor(x), tensor(gradient), talweg::Box{{problem.total}, {problem.first}})
      .bounds(-1, 1);
  std::map<int, talweg::Constraint> constraints;
  for (int k = ConstrainedFit::constraints - count; k < ConstrainedFit::constraints; ++k) {
    const double lower = has_equalities && k < ConstrainedFit::equalities ? 0 : -no_limit;
    constraints.emplace(k, optimizer.add_constraint("c" + std::to_string(k), lower, 0)
                               .gradient("x", tensor(problem.jacobian[k])));
  }
  Measures found;
  for (talweg::StepReport report; report.running();) {
    const double objective = problem.evaluate(x.data(), gradient.data());
    for (auto& [k, constraint] : constraints) constraint.value(problem.values[k]);
    const std::int64_t before = allreduces;
    found["own_seconds"] += seconds_of([&] { report = optimizer.step(objective); });
    const auto made = static_cast<double>(allreduces - before);
    if (report.step > 1) found["most_allreduces"] = std::max(found["most_allreduces"], made);
    found["converged"] = report.status == talweg::Status::converged ? 1 : 0;
  }
  found["evaluations"] = static_cast<double>(problem.history.size());
  found["vectors"] = memory.bytes() / static_cast<double>(8 * problem.size);
  return found;
}

/// How many evaluations it took to be feasible to 1e-6, and within that share of `best`. It is 0 if
/// that never happened.
double evaluations_to_reach(const ConstrainedFit& problem, double best) {
  const auto good = std::find_if(
      problem.history.begin(), problem.history.end(),
      [&](const auto& one) { return one.violation <= 1e-6 && one.objective <= best * (1 + 1e-6); });
  return good == problem.history.end() ? 0
                                       : static_cast<double>(good - problem.history.begin() + 1);
}

void mma(benchmark::State& state) {
  record(state, [&] {
    ConstrainedFit problem(state.range(0));
    return solve(problem, "mma", static_cast<int>(state.range(1)), false);
  });
}

void sqp(benchmark::State& state) {
  record(state, [&] {
    ConstrainedFit problem(state.range(0));
    Measures found = solve(problem, "sqp", ConstrainedFit::constraints, true);
    const double best = problem.history.back().objective;
    found["to_1e-6"] = evaluations_to_reach(problem, best);
#ifdef HAS_PETSC
    problem.history.clear();
    found["tao_seconds"] = solve_with_tao(problem);
    found["tao_evaluations"] = static_cast<double>(problem.history.size());
    found["tao_to_1e-6"] = evaluations_to_reach(problem, best);
    found["tao_excess"] = problem.history.back().objective / best - 1;
    found["tao_violation"] = problem.history.back().violation;
#endif
    return found;
  });
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  return perf::run_on_ranks(argc, argv, [] {
    using perf::enter;
    enter("mma", perf::mma)->ArgsProduct({{1 << 18, 1 << 20, 1 << 22}, {1, 10}})->Iterations(1);
    enter("sqp", perf::sqp)->Arg(10000)->Arg(250000)->Arg(1000000)->Iterations(1);
  });
}
