// A physics-informed network for −Δu = 2π²·sin(πx)·sin(πy) on the unit square, with u = 0 on the
// boundary. The set-up is that of Dangel, Müller and Zeinhofer, arXiv:2405.15603.

#include "common/pinn.hpp"
#include "common/poisson.hpp"

namespace example {

/// The schedule does not depend on --steps, so a short run can be carried on as a longer one.
const char* const shared_options =
    "gradient_reduction=sum schedule=cosine decay_steps=10000 min_lr_factor=0.01";

const std::map<std::string, std::string> tuned_options{
    {"adam", "lr=3e-2 beta1=0.997 beta2=0.99"},
    {"adamw", "lr=1e-2 weight_decay=1e-4"},
    {"adamax", "lr=3e-2"},
    {"nadam", "lr=2e-2"},
    {"radam", "lr=2e-2"},
    {"sgd", "lr=3e-3 momentum=0.9"},
    {"adagrad", "lr=0.3"},
    {"adadelta", "lr=3"},
    {"rmsprop", "lr=3e-4 momentum=0.9"},
    {"rprop", "step_max=0.01"},
    {"lars", "lr=1"},
    {"lamb", "lr=1e-2"},
    {"lion", "lr=3e-3"},
    {"shampoo", "lr=1e-2 beta1=0.99 precondition_frequency=5 exponent_multiplier=2"},
    {"kl_shampoo", "lr=1e-2 beta1=0.99 precondition_frequency=2"},
    {"soap", "lr=1e-2 beta1=0.99 precondition_frequency=5"},
    {"lingvo_shampoo", "lr=0.1 momentum=0.9 start_preconditioning_steps=10"},
    {"muon", "lr=3e-3 momentum=0.99 weight_decay=0"},
    {"kfac",
     "lr=1 schedule=constant momentum=0.5 line_search=true damping_form=even damping=1e-26 "
     "curvature_ema=0.2 inverse_period=1 burn_in_steps=0 norm_constraint=0"},
    {"lbfgs", "schedule=constant history=100 gradient_tolerance=0 objective_tolerance=0"},
    {"gauss_newton", "schedule=constant first_step=1"},
};

void solve(const World& world, const CommandLine& flags) {
  const std::int32_t seed = chosen_seed(flags);
  const talweg::Network network(Space(), chosen_widths(flags, {64}),
                                talweg::Options("precision=double").set("seed", seed));
  Poisson poisson(world, network, seed);

  talweg::Optimizer optimizer(Space(), MPI_COMM_WORLD,
                              chosen_options(flags, shared_options, tuned_options));
  optimizer.add_network("u", network, "terms=2");
  const auto loss = [&] { return poisson.loss(); };
  optimizer.loss_function(loss);
  train_pinn(world, flags, optimizer,
             {[&] { return optimizer.step(poisson.backpropagate()); }, loss,
              [&] { return poisson.rms_error(); }});
}

}  // namespace example

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      {"Trains a tanh network to solve a Poisson problem on the unit square.",
       example::with_training_flags(example::pinn_flags(), {"newton", "sr", "mma", "sqp"})},
      example::solve);
}
