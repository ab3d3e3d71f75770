// Solves the torsion problem on finer and finer meshes with Newton, L-BFGS and PETSc TAO's bntr.
// Run it on one process, with OMP_NUM_THREADS=1, since TAO uses one thread.

#include "ranks.hpp"
#include "torsion_problem.hpp"

namespace perf {
namespace {

Solved solve_with_talweg(Torsion& problem, const std::string& method) {
  std::vector<double> v(problem.size());
  std::vector<double> gradient(problem.size());
  talweg::Optimizer optimizer(
      Kokkos::DefaultHostExecutionSpace(),
      talweg::Options().set("method", method).set("gradient_share", gradient_share));
  const talweg::Shape shape{problem.size()};
  optimizer.add("v", {v.data(), shape}, {gradient.data(), shape})
      .bounds({problem.lower.data(), shape}, {problem.upper.data(), shape});
  optimizer.curvature_product([&](const std::map<std::string, talweg::ProductArrays>& arrays) {
    const auto& [direction, product] = arrays.at("v");
    problem.multiply(static_cast<const double*>(direction.data),
                     static_cast<double*>(product.data));
  });
  talweg::StepReport report;
  const double seconds = seconds_of([&] {
    while (report.running()) report = optimizer.step(problem.evaluate(v.data(), gradient.data()));
  });
  if (report.ending != talweg::Ending::gradient_share) throw std::runtime_error(report.text());
  return {report.iterations, report.objective, seconds};
}

void enter_solver(const std::string& name, const std::vector<std::int64_t>& sides,
                  const std::function<Solved(Torsion&)>& solve) {
  for (const std::int64_t side : sides) {
    const auto one_round = [=] {
      Torsion problem(side);
      const Solved solved = solve(problem);
      return Measures{{"iterations", solved.iterations},
                      {"evaluations", problem.evaluations},
                      {"products", problem.products},
                      {"objective", solved.objective},
                      {"own_seconds", solved.seconds - problem.seconds}};
    };
    enter(name + "/" + std::to_string(side), [=](benchmark::State& state) {
      record(state, one_round);
    })->Iterations(3);
  }
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  return perf::run_on_ranks(argc, argv, [] {
    for (const char* method : {"newton", "lbfgs"})
      perf::enter_solver(method, {50, 100, 200}, [=](perf::Torsion& problem) {
        return perf::solve_with_talweg(problem, method);
      });
#ifdef HAS_PETSC
    // On the finest mesh, TAO takes minutes.
    perf::enter_solver("tao_bntr", {50, 100}, perf::solve_with_tao);
#endif
  });
}
