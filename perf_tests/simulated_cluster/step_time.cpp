// Prints the seconds that a step takes under SimGrid's MPI, and its allreduces: step_time CASE SIDE
//
// Each rank has a box of SIDE × SIDE unknowns. In the case "sharded", it has a replica of that
// size.

#include <cmath>
#include <cstdio>

#include <talweg/talweg.hpp>

namespace {

// All simulated ranks share one process, and take turns. So they share Kokkos, and these.
std::int64_t allreduces = 0;
std::vector<float> replica, replicas_gradient;

void measure(const std::string& name, std::int64_t side) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const bool is_sharded = name == "sharded";
  const std::string options = is_sharded ? "method=adamw shard_state=true" : "method=" + name;
  talweg::Optimizer optimizer(Kokkos::DefaultHostExecutionSpace(), MPI_COMM_WORLD, options);
  if (name == "shampoo") optimizer.set("block_size", static_cast<double>(side));

  const talweg::Shape shape{side, side};
  std::vector<double> x(is_sharded ? 0 : shape.count(), 1.0);
  std::vector<double> gradient(x.size());
  if (is_sharded) {
    replica.resize(shape.count());
    replicas_gradient.resize(shape.count());
    optimizer.add("x", {replica.data(), shape}, {replicas_gradient.data(), shape});
  } else {
    optimizer.add("x", {x.data(), shape}, {gradient.data(), shape},
                  talweg::Box{{side * ranks, side}, {side * rank, 0}});
  }

  const int warm_up = is_sharded ? 1 : 12;
  const int timed = is_sharded ? 1 : 10;
  double seconds = 0;
  for (int step = -warm_up; step < timed; ++step) {
    double objective = 0;  // the ranks' parts are equal, so the whole is known without a message
    for (std::size_t i = 0; i < x.size(); ++i) {
      gradient[i] = std::pow(1e3, std::sin(static_cast<double>(i * i % 1009))) * x[i];
      objective += ranks * gradient[i] * x[i] / 2;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (step == 0 && rank == 0) allreduces = 0;
    const double start = MPI_Wtime();
    optimizer.step(objective);
    if (step >= 0) seconds += MPI_Wtime() - start;
  }
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) std::printf("%g %g\n", seconds / timed, static_cast<double>(allreduces) / timed);
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int MPI_Allreduce(const void* from, void* to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  int rank = 0;
  MPI_Comm_rank(comm, &rank);
  if (rank == 0) ++allreduces;
  return PMPI_Allreduce(from, to, count, type, op, comm);
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  if (!Kokkos::is_initialized()) Kokkos::initialize();
  measure(argv[1], std::stoll(argv[2]));
  MPI_Finalize();
  return 0;
}
