// Times the distributions beside what each is held against. distributed.py runs this beside
// PyTorch.

#include "ranks.hpp"

namespace perf {
namespace {

constexpr std::int64_t size = std::int64_t{1} << 24;

Contender stepping(const std::string& name, talweg::Optimizer& optimizer) {
  optimizer.step();
  return {name, [&optimizer] { optimizer.step(); }, [] { MPI_Barrier(MPI_COMM_WORLD); }};
}

talweg::Optimizer make(MPI_Comm comm, const std::string& options, const talweg::Tensor& values,
                       const talweg::Tensor& gradient,
                       const talweg::Distribution& distribution = {}) {
  talweg::Optimizer optimizer(Space(), comm, options);
  optimizer.add("x", values, gradient, distribution);
  return optimizer;
}

/// Every rank takes the one-rank step at once, as they do within a data-parallel one.
void data_parallel(benchmark::State& state) {
  const std::string options = "method=adamw nonfinite=ignore";
  auto replicated = make(MPI_COMM_WORLD, options, filled(size), filled(size));
  auto sharded = make(MPI_COMM_WORLD, options + " shard_state=true", filled(size), filled(size));
  auto guarded = make(MPI_COMM_WORLD, "method=adamw", filled(size), filled(size));
  auto alone = make(MPI_COMM_SELF, options, filled(size), filled(size));
  std::vector<float> zeros(size);
  race(state, 1,
       {stepping("replicated", replicated),
        stepping("sharded", sharded),
        stepping("guarded", guarded),
        stepping("alone", alone),
        {"allreduce",
         [&] {
           MPI_Allreduce(MPI_IN_PLACE, zeros.data(), size, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
         },
         [] { MPI_Barrier(MPI_COMM_WORLD); }}});
}

/// The cells of a cube that lie inside a halo.
talweg::Tensor inside_halo(std::int64_t edge, std::int64_t halo) {
  const std::int64_t outer = edge + 2 * halo;
  const Array all = filled(outer * outer * outer);
  talweg::Tensor tensor(all.data() + halo * (outer * outer + outer + 1), {edge, edge, edge},
                        {outer * outer, outer, 1}, talweg::memory_of<Space::memory_space>());
  tensor.owner = std::make_shared<Array>(all);
  return tensor;
}

void ghosts(benchmark::State& state, std::int64_t edge) {
  const std::string options = "method=adamw nonfinite=ignore";
  const talweg::Box box{{edge, edge, edge}, {0, 0, 0}};
  auto ghosted = make(MPI_COMM_SELF, options, inside_halo(edge, 1), inside_halo(edge, 1), box);
  auto contiguous = make(MPI_COMM_SELF, options, inside_halo(edge, 0), inside_halo(edge, 0), box);
  race(state, size / (edge * edge * edge),
       {stepping("ghosted", ghosted), stepping("contiguous", contiguous)});
}

void reproducible(benchmark::State& state, const std::string& method, std::int64_t count) {
  const std::string options = "clip_norm=1 method=" + method;
  const auto normal = [&](int seed) {
    Array array = filled(count);
    talweg::fill_random(Space(), array, {seed, 0}, "distribution=normal");
    return array;
  };
  auto exact = make(MPI_COMM_SELF, options + " reproducible=true", normal(1), normal(2));
  auto plain = make(MPI_COMM_SELF, options, normal(1), normal(2));
  race(state, size / count, {stepping("exact", exact), stepping("plain", plain)});
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  return perf::run_on_ranks(argc, argv, [] {
    perf::enter("data_parallel/adamw", perf::data_parallel);
    for (const std::int64_t edge : {256, 64})
      perf::enter("ghosts/" + std::to_string(edge), perf::ghosts, edge);
    for (const std::string method : {"adamw", "lars", "lamb"}) {
      for (const int power : {24, 18}) {
        perf::enter("reproducible/" + method + "_" + std::to_string(power), perf::reproducible,
                    method, std::int64_t{1} << power);
      }
    }
  });
}
