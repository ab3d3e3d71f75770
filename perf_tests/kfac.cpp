// Times a whole training step of the examples' classifier with K-FAC. kfac.py runs this beside
// kfac-jax, with the same settings.

#include "timing.hpp"

namespace perf {
namespace {

constexpr std::int64_t batch = 256;

void train(benchmark::State& state) {
  using Matrix = Kokkos::View<float**, Kokkos::LayoutRight, Space>;
  talweg::Network network(Space(), {784, 256, 128, 100, 10}, "activation=relu loss=cross_entropy");
  talweg::Optimizer optimizer(
      Space(),
      "method=kfac lr=0.01 momentum=0.9 damping=1e-2 norm_constraint=1e-3 burn_in_steps=0");
  optimizer.add_network("classifier", network);
  const Matrix inputs("inputs", batch, 784);
  const Kokkos::View<std::int32_t*, Space> labels("labels", batch);
  talweg::fill_random(Space(), inputs, "distribution=uniform");
  talweg::draw_categorical(Space(), labels, Matrix("logits", batch, 10), {});

  const auto step = [&] { optimizer.step(network.backpropagate(inputs, labels)); };
  step();
  race(state, 10, {{"step", step}});  // two of those refresh the inverses
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const Kokkos::ScopeGuard kokkos(argc, argv);
  perf::enter("classify/kfac", perf::train)->Iterations(11);
  benchmark::RunSpecifiedBenchmarks();
}
