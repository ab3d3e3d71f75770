// A physics-informed network for Burgers' equation, whose solution steepens into a shock. It has
// about 10,000 weights and fresh points at each step.

#include "common/burgers.hpp"
#include "common/pinn.hpp"

namespace example {

/// The schedule does not depend on --steps, so a short run can be carried on as a longer one.
const char* const shared_options =
    "gradient_reduction=sum schedule=cosine decay_steps=10000 min_lr_factor=0.01";

const std::map<std::string, std::string> tuned_options{
    {"adam", "lr=5e-3 beta1=0.9 beta2=0.95"},
    {"shampoo", "lr=5e-3 beta1=0.9 beta2=0.99 graft_beta2=0.95 precondition_frequency=2"},
    {"soap", "lr=1e-2 beta1=0.95 beta2=0.95"},
    {"muon", "lr=1e-2 momentum=0.98 ns_steps=8 weight_decay=0"},
    {"kfac", "lr=1 momentum=0.7 damping=1e-4 norm_constraint=1e-4"},
};

void solve(const World& world, const CommandLine& flags) {
  const std::int32_t seed = chosen_seed(flags);
  Network<float> network(chosen_widths(flags), Activation::tanh, seed, Laplacian::in_x);
  // With the usual first weights, each neuron would be nearly linear over the whole domain.
  talweg::fill_random(Space(), network.layers().front().weight,
                      talweg::derive_seed({seed, 0}, "layer0"),
                      "distribution=glorot_uniform gain=10");
  Burgers burgers(world, network, flags.integer("points", 1, 1 << 24), seed);

  talweg::Optimizer optimizer(Space(), MPI_COMM_WORLD,
                              chosen_options(flags, shared_options, tuned_options));
  network.add_to(optimizer, "bias_locations=1");  // derivatives have no bias
  optimizer.loss_function([&] { return burgers.loss(); });

  const auto fresh_loss = [&] {
    burgers.draw_points(optimizer.step_count());
    return burgers.loss();
  };
  const auto step = [&] {
    const double loss = fresh_loss();
    network.backward();
    if (optimizer.wants_statistics()) burgers.record_curvature(optimizer);
    return optimizer.step(loss);
  };
  train_pinn(world, flags, optimizer, {step, fresh_loss, [&] { return burgers.rms_error(); }});
}

}  // namespace example

int main(int argc, char** argv) {
  std::vector<example::Flag> flags = example::pinn_flags("10000", "56,56,56,56");
  flags.push_back({"points", "N", "1024", "drawn afresh for each step"});
  return example::run(argc, argv,
                      {"Trains a tanh network to solve Burgers' equation.",
                       example::with_training_flags(
                           flags, {"lbfgs", "newton", "gauss_newton", "sr", "mma", "sqp"})},
                      example::solve);
}
