// A physics-informed network for Burgers' equation, whose solution steepens into a shock. It has
// fresh points in each iteration.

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
    {"muon", "lr=1e-2 momentum=0.98 weight_decay=0"},
    {"kfac", "lr=1 momentum=0.7 damping=1e-4 norm_constraint=1e-4"},
    {"gauss_newton", "schedule=constant fresh_rows=true"},
};

void solve(const World& world, const CommandLine& flags) {
  const std::int32_t seed = chosen_seed(flags);
  talweg::Optimizer optimizer(Space(), MPI_COMM_WORLD,
                              chosen_options(flags, shared_options, tuned_options));
  // An iteration of Gauss-Newton costs the square of the weights, and gets far more out of each.
  const bool is_small = uses_method(optimizer, "gauss_newton");
  const std::vector<std::int64_t> hidden(is_small ? 3 : 4, is_small ? 20 : 56);
  const std::int64_t usual_points = is_small ? 4000 : 1024;
  // With the usual first weights, each neuron would be nearly linear over the whole domain. K-FAC
  // also needs derivatives as small as the values, so there the inputs get the shock's own scales.
  const bool has_scales = uses_method(optimizer, "kfac");
  talweg::Network network(Space(), chosen_widths(flags, hidden),
                          talweg::Options()
                              .set("first_gain", has_scales ? 1 : 10)
                              .set("seed", seed)
                              .set("precision", is_small ? "double" : "float"));
  Burgers burgers(
      world, network,
      flags.text("points") == "auto" ? usual_points : flags.integer("points", 1, 1 << 24), seed);
  optimizer.add_network("u", network);
  if (has_scales) network.standardize(corners_of_shock());
  optimizer.loss_function([&] { return burgers.loss(); });

  // The points stay for Gauss-Newton's trials, also across a checkpoint.
  std::int64_t drawn_at = 0;
  optimizer.add_extra("drawn_at", {&drawn_at, {}});
  const auto step = [&] {
    if (optimizer.wants_derivatives()) drawn_at = optimizer.step_count();
    burgers.draw_points(drawn_at);
    return optimizer.step(burgers.backpropagate());
  };
  const auto fresh_loss = [&] {
    burgers.draw_points(optimizer.step_count());
    return burgers.loss();
  };
  train_pinn(world, flags, optimizer,
             {step, fresh_loss, [&] { return burgers.rms_error(); }, is_small ? 10 : 250});
}

}  // namespace example

int main(int argc, char** argv) {
  std::vector<example::Flag> flags = example::pinn_flags();
  flags.push_back({"points", "N", "auto", "drawn afresh for each iteration"});
  return example::run(
      argc, argv,
      {"Trains a tanh network to solve Burgers' equation.",
       example::with_training_flags(flags, {"lbfgs", "newton", "sr", "mma", "sqp"})},
      example::solve);
}
