#pragma once

#include <mpi.h>

#include "timing.hpp"

namespace perf {

class Silent final : public benchmark::BenchmarkReporter {
  bool ReportContext(const Context&) override { return true; }
  void ReportRuns(const std::vector<Run>&) override {}
};

/// The main function of benchmarks that all ranks run, and that rank 0 reports.
inline int run_on_ranks(int argc, char** argv, const std::function<void()>& enter_all) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  benchmark::Initialize(&argc, argv);
  Kokkos::initialize(argc, argv);
  enter_all();
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  Silent silent;
  benchmark::RunSpecifiedBenchmarks(rank == 0 ? nullptr : &silent);
  Kokkos::finalize();
  MPI_Finalize();
  return 0;
}

}  // namespace perf
