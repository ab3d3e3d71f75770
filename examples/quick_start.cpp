// The smallest whole program: fits a field to a target within bounds, and saves the result.

#include <cstdio>

#include <talweg/talweg.hpp>

void fit() {
  const Kokkos::DefaultExecutionSpace exec;
  const Kokkos::View<double*> field("field", 100);
  const Kokkos::View<double*> gradient("gradient", 100);

  talweg::Optimizer opt(exec, MPI_COMM_WORLD, "method=adam lr=0.05");
  opt.add("field", field, gradient).bounds(0.0, 10.0);

  talweg::StepReport report;
  while (opt.step_count() < 500) {
    double loss = 0;
    Kokkos::parallel_reduce(
        "misfit", 100,
        KOKKOS_LAMBDA(int i, double& sum) {
          gradient(i) = field(i) - 0.02 * i;
          sum += gradient(i) * gradient(i) / 2;
        },
        loss);
    report = opt.step(loss);
  }
  opt.save("fit.h5");

  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (rank != 0) return;
  std::printf("steps=%d converged=%d loss=%g\n", static_cast<int>(report.step),
              report.objective < 1e-10 ? 1 : 0, report.objective);
}

int main(int argc, char** argv) {
  if (argc > 1 && std::string(argv[1]) == "--help") {
    std::puts("usage: [mpirun -n RANKS] quick_start\n\nFits a small field, and writes fit.h5.");
    return 0;
  }
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  Kokkos::initialize(argc, argv);
  try {
    fit();
  } catch (const talweg::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  Kokkos::finalize();
  MPI_Finalize();
}
