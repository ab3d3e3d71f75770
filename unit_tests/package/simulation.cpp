// Uses whatever the package was built with, and ends with 0 if all of that works.

#include <cstdio>

#include <talweg/talweg.hpp>

bool simulate(const talweg::Communicator& ranks) {
  const Kokkos::DefaultExecutionSpace exec;
  const Kokkos::View<double**> field("field", 4, 3);
  const Kokkos::View<double**> gradient("gradient", 4, 3);
  Kokkos::deep_copy(gradient, 1);
  talweg::Optimizer optimizer(exec, ranks, "method=shampoo lr=0.1");
  optimizer.add("field", field, gradient);
  optimizer.step();
#ifdef TALWEG_ENABLE_HDF5
  optimizer.save("simulation.h5");
  Kokkos::deep_copy(field, 0);
  optimizer.load("simulation.h5");
#endif
  try {
    optimizer.load("missing.h5");
  } catch (const talweg::Error&) {
    return Kokkos::create_mirror_view_and_copy(Kokkos::HostSpace(), field)(3, 2) < 0;
  }
  return false;
}

int main(int argc, char** argv) {
  talweg::Communicator ranks;
#ifdef TALWEG_ENABLE_MPI
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  ranks = MPI_COMM_WORLD;
#endif
  Kokkos::initialize(argc, argv);
  std::puts(talweg::build_options());
  const bool works = simulate(ranks);
  Kokkos::finalize();
#ifdef TALWEG_ENABLE_MPI
  MPI_Finalize();
#endif
  return works ? 0 : 1;
}
