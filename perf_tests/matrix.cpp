// Times the matrix methods. matrix.py runs this beside facebookresearch/optimizers and PyTorch.

#include <numeric>

#include "dense/block_scheduler.hpp"
#include "ranks.hpp"

namespace perf {
namespace {

/// Steps from one refresh to the next, and in a timed round.
constexpr int period = 10;  // the default precondition_frequency

using Shapes = std::vector<talweg::Shape>;

const std::map<std::string, Shapes> shapes_of{
    {"network", {{64, 2}, {64}, {64, 64}, {64}, {64, 64}, {64}, {64, 64}, {64}, {1, 64}, {1}}},
    {"many", Shapes(64, {128, 128})},
    {"large", Shapes(2, {1024, 1024})}};

/// An optimizer that gets a new Gaussian gradient at each step of a period.
class Run {
 public:
  Run(MPI_Comm comm, const std::string& options, const Shapes& shapes)
      : comm_(comm), optimizer_(Space(), comm, options) {
    std::int64_t size = 0;
    for (const talweg::Shape& shape : shapes) size += shape.count();
    values_ = filled(size);
    gradient_ = filled(size);
    for (int k = 0; k < period; ++k)
      talweg::fill_random(Space(), draws_.emplace_back("draw", size), {k, 0},
                          "distribution=normal");
    const talweg::Memory memory = talweg::Tensor(values_).memory;
    std::int64_t at = 0;
    for (const talweg::Shape& shape : shapes) {
      optimizer_.add("p" + std::to_string(at), {values_.data() + at, shape, memory},
                     {gradient_.data() + at, shape, memory});
      at += shape.count();
    }
    time_period();
  }

  /// The seconds of each step. The last refreshes.
  std::vector<double> time_period() {
    std::vector<double> seconds;
    for (const Array& draw : draws_) {
      Kokkos::deep_copy(gradient_, draw);
      MPI_Barrier(comm_);
      seconds.push_back(seconds_of([&] { optimizer_.step(); }));
    }
    return seconds;
  }

  double mean_step() {
    const std::vector<double> seconds = time_period();
    return std::accumulate(seconds.begin(), seconds.end(), 0.0) / period;
  }

 private:
  MPI_Comm comm_;
  talweg::Optimizer optimizer_;
  Array values_, gradient_;
  std::vector<Array> draws_;
};

/// Operations per second in `count` products of 1024×1024: one has all the threads, and more are
/// side by side.
double gemm_rate(std::int64_t count) {
  using namespace talweg::detail;
  constexpr std::int64_t n = 1024;
  const Executor executor{Space()};
  BlockScheduler scheduler(executor, false, "perf::gemm",
                           std::vector<BlockScheduler::Job>(count, {{64}, 2e9, 2e9}));
  const std::array arrays{filled(count * n * n), filled(count * n * n), filled(count * n * n)};
  const auto work = [&](Worker& worker, std::int64_t first, std::int64_t many) {
    const auto part = [&](int k) {
      return Matrices<float>{{count, n, n}, arrays[k].data(), n * n}.part(first, many);
    };
    multiply(worker, part(0), part(1), part(2));
  };
  const auto run = [&] {
    scheduler.run(
        false, [](std::int64_t) { return true; }, work);
  };
  run();
  return 2.0 * static_cast<double>(count * n * n * n) / seconds_of(run);
}

void one_rank(benchmark::State& state, const std::string& method, const Shapes& shapes) {
  Run run(MPI_COMM_SELF, "method=" + method, shapes);
  record(state, [&] {
    const std::vector<double> seconds = run.time_period();
    const double plain = std::accumulate(seconds.begin(), seconds.end() - 1, 0.0);
    Measures measures{{"mean", (plain + seconds.back()) / period}, {"plain", plain / (period - 1)}};
    if (shapes[0][0] == 1024) measures["gemm_rate"] = std::max(gemm_rate(1), gemm_rate(2));
    return measures;
  });
}

/// All ranks together, rank 0 alone, and each rank on its share without a word to the others.
void scaling(benchmark::State& state, const std::string& method) {
  int rank = 0;
  int ranks = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  const Shapes& shapes = shapes_of.at("many");
  const std::string options = "method=" + method;
  Run together(MPI_COMM_WORLD, options, shapes);
  Run reduced(MPI_COMM_WORLD, options + " gradient_reduction=none", shapes);
  Run alone(MPI_COMM_SELF, options, shapes);
  Run independent(MPI_COMM_SELF, options, Shapes(shapes.size() / ranks, shapes[0]));
  record(state, [&] {
    Measures measures{{"together", together.mean_step()},
                      {"reduced", reduced.mean_step()},
                      {"independent", independent.mean_step()}};
    MPI_Allreduce(MPI_IN_PLACE, &measures["independent"], 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    if (rank == 0) measures["alone"] = alone.mean_step();
    return measures;
  });
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  return perf::run_on_ranks(argc, argv, [] {
    for (const std::string method : {"shampoo", "soap", "muon"}) {
      for (const auto& [workload, shapes] : perf::shapes_of) {
        perf::enter(workload + "/" + method, perf::one_rank, method, shapes)
            ->Iterations(workload == "large"  ? 5
                         : workload == "many" ? 11
                                              : 101);
      }
      perf::enter("scaling/" + method, perf::scaling, method)->Iterations(11);
    }
  });
}
