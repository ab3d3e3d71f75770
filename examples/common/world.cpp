#include "common/world.hpp"

#include <mpi.h>
#include <Kokkos_Core.hpp>

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#ifdef _OPENMP
#include <omp.h>
#endif

namespace example {
namespace {

/// An error that every rank has.
struct SharedError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Keeps the ranks of a node from each starting a thread on every core, unless the user says so.
void share_cores() {
#ifdef _OPENMP
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
  int neighbours = 1;
  MPI_Comm_size(node, &neighbours);
  MPI_Comm_free(&node);
  if (std::getenv("OMP_NUM_THREADS") != nullptr) return;
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  omp_set_num_threads(std::clamp(cores / neighbours, 1, omp_get_max_threads()));
#endif
}

}  // namespace

double World::sum(double value) {
  MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  return value;
}

void World::together(const std::function<void()>& work) const {
  std::string message;
  int failed = size;
  try {
    work();
  } catch (const std::exception& error) {
    message = error.what();
    failed = rank;
  }
  MPI_Allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (failed == size) return;
  constexpr int longest = 4096;
  message.resize(longest);
  MPI_Bcast(message.data(), longest, MPI_CHAR, failed, MPI_COMM_WORLD);
  throw SharedError(message);
}

void World::print(const char* format, ...) const {
  if (rank != 0) return;
  va_list arguments;
  va_start(arguments, format);
  std::vprintf(format, arguments);
  va_end(arguments);
  std::fflush(stdout);
}

void World::note_fallback(const talweg::Optimizer& optimizer) const {
  const std::string& fallback = optimizer.last_save().fallback;
  if (!fallback.empty()) print("checkpoints are slow: %s\n", fallback.c_str());
}

int run(int argc, char** argv, CommandLine flags, void (*body)(const World&, const CommandLine&)) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  World world;
  MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &world.size);
  int status = EXIT_SUCCESS;
  try {
    if (flags.parse(argc, argv)) {
      share_cores();
      setenv("KOKKOS_DISABLE_WARNINGS", "1", 0);
      const Kokkos::ScopeGuard kokkos(argc, argv);
      body(world, flags);
    } else {
      world.print("%s", flags.help().c_str());
    }
  } catch (const std::exception& error) {
    // Mistakes in the flags reach every rank, and so do Talweg's errors, except for one kind.
    const auto* own = dynamic_cast<const talweg::Error*>(&error);
    const bool shared = dynamic_cast<const SharedError*>(&error) != nullptr ||
                        (own != nullptr && own->code() != talweg::ErrorCode::communication) ||
                        dynamic_cast<const std::invalid_argument*>(&error) != nullptr;
    if (world.rank == 0 || !shared) {
      std::fprintf(stderr, "%s: %s\n", flags.program().c_str(), error.what());
    }
    if (!shared && world.size > 1) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    status = EXIT_FAILURE;
  }
  MPI_Finalize();
  return status;
}

}  // namespace example
