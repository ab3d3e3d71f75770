#include <algorithm>
#include <cstdlib>

#include "comm/launch.hpp"
#include "comm/mpi_calls.hpp"

namespace talweg::detail {

Communicator join_launched_ranks() {
  const auto marks = {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"};
  const auto is_set = [](const char* name) { return std::getenv(name) != nullptr; };
  if (std::none_of(marks.begin(), marks.end(), is_set)) return {};
  int provided = 0;
  check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided), "MPI_Init_thread");
  return MPI_COMM_WORLD;
}

void leave_launched_ranks() {
  if (mpi_is_running()) MPI_Finalize();
}

void abort_launched_ranks(int exit_code) {
  if (mpi_is_running()) MPI_Abort(MPI_COMM_WORLD, exit_code);
}

}  // namespace talweg::detail
