// doomed_run FOLDER STEPS [call N | microseconds N]
//
// Resumes, checks its state against a replay, and then saves after each of STEPS steps. Its last
// rank kills itself at the Nth call that changes a file, or N microseconds after the check.

#include <sys/syscall.h>
#include <unistd.h>

#include <fcntl.h>
#include <csignal>
#include <iostream>
#include <thread>

#include <talweg/talweg.hpp>

namespace {

std::int64_t calls_left = -1;

void count_call() {
  if (calls_left >= 0 && calls_left-- == 0) std::raise(SIGKILL);
}

/// A box of columns and a replicated vector, whose gradients follow from the step.
class Run {
 public:
  Run(int rank, int ranks)
      : first_(columns * rank / ranks), own_(columns * (rank + 1) / ranks - first_) {
    optimizer.add("field", {values.data(), {rows, own_}}, {gradient_.data(), {rows, own_}},
                  talweg::Box{{rows, columns}, {0, first_}});
    optimizer.add("vector", {&values[rows * columns], {3}}, {&gradient_[rows * columns], {3}});
  }

  void step() {
    const std::int64_t t = optimizer.step_count();
    for (std::int64_t i = 0; i < rows * own_; ++i)
      gradient_[i] = static_cast<double>((i / own_ + first_ + i % own_ + t) % 7 - 3);
    gradient_.back() = static_cast<double>(t % 3);
    optimizer.step();
  }

  static constexpr std::int64_t rows = 500, columns = 6;
  std::vector<double> values = std::vector<double>(rows * columns + 3);
  talweg::Optimizer optimizer{Kokkos::DefaultHostExecutionSpace(), MPI_COMM_WORLD,
                              "gradient_reduction=none"};

 private:
  std::int64_t first_, own_;
  std::vector<double> gradient_ = values;
};

bool survive(const std::vector<std::string>& words) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  Run run(rank, ranks);
  Run replay(rank, ranks);
  talweg::Checkpoints checkpoints(words.at(0), "every=1 keep=1");
  const bool sound = checkpoints.resume(run.optimizer).passed_over.empty();
  while (replay.optimizer.step_count() < run.optimizer.step_count()) replay.step();
  run.step();
  replay.step();  // which brings the state into the values
  int good = sound && run.values == replay.values ? 1 : 0;
  MPI_Allreduce(MPI_IN_PLACE, &good, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
  if (good == 0) return false;

  const bool doomed = words.size() == 4 && rank == ranks - 1;
  if (rank == ranks - 1) std::cout << "resumed=" << run.optimizer.step_count() - 1 << std::endl;
  if (doomed && words[2] == "call") calls_left = std::stoll(words[3]);
  if (doomed && words[2] == "microseconds") {
    std::thread([wait = std::stoll(words[3])] {
      std::this_thread::sleep_for(std::chrono::microseconds(wait));
      std::raise(SIGKILL);
    }).detach();
  }
  for (std::int64_t left = std::stoll(words.at(1)); left > 0; --left) {
    checkpoints.update(run.optimizer);
    run.step();
  }
  calls_left = -1;
  return true;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" ssize_t pwrite64(int descriptor, const void* data, std::size_t count, off64_t offset) {
  count_call();
  return syscall(SYS_pwrite64, descriptor, data, count, offset);
}

extern "C" ssize_t pwrite(int descriptor, const void* data, std::size_t count, off_t offset) {
  return pwrite64(descriptor, data, count, offset);
}

extern "C" int fsync(int descriptor) {
  count_call();
  return static_cast<int>(syscall(SYS_fsync, descriptor));
}

extern "C" int rename(const char* from, const char* to) noexcept {
  count_call();
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}

extern "C" int remove(const char* path) noexcept {
  count_call();
  return unlink(path) == 0 ? 0 : rmdir(path);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

int main(int argc, char** argv) {
  int provided = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  Kokkos::initialize(argc, argv);
  const bool good = survive({argv + 1, argv + argc});
  Kokkos::finalize();
  MPI_Finalize();
  return good ? 0 : 1;
}
