// Times a whole training step of the examples' classifier with K-FAC. kfac.py runs this beside
// kfac-jax, with the same settings.

#include "common/network.hpp"
#include "timing.hpp"

namespace perf {
namespace {

constexpr std::int64_t batch = 256;

void train(benchmark::State& state) {
  example::Network<float> network({784, 256, 128, 100, 10}, example::Activation::relu, 0);
  talweg::Optimizer optimizer(
      Space(),
      "method=kfac lr=0.01 momentum=0.9 damping=1e-2 norm_constraint=1e-3 burn_in_steps=0");
  network.add_to(optimizer);
  const example::Matrix<float> inputs("inputs", batch, 784);
  const Kokkos::View<std::int32_t*, Space> labels("labels", batch);
  talweg::fill_random(Space(), inputs, "distribution=uniform");
  talweg::draw_categorical(Space(), labels, example::Matrix<float>("logits", batch, 10), {});

  const auto step = [&] {
    const example::Matrix<float> scores = network.forward(inputs);
    const example::Matrix<float> cotangents = network.output_cotangent();
    talweg::fill_cotangents(Space(), cotangents, scores, "loss=categorical estimator=empirical", {},
                            0, labels);
    network.backward();
    talweg::fill_cotangents(Space(), cotangents, scores, "loss=categorical",
                            {optimizer.step_count(), 0});
    network.propagate();
    network.record(optimizer, 0, batch);
    optimizer.step();
  };
  optimizer.set("gradient_scale", 1.0 / batch);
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
