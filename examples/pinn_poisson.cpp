// A physics-informed network for −Δu = 2π²·sin(πx)·sin(πy) on the unit square, with u = 0 on the
// boundary. The set-up is that of Dangel, Müller and Zeinhofer, arXiv:2405.15603.

#include "common/pinn.hpp"
#include "common/poisson.hpp"
#include "common/shallow_poisson.hpp"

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
    {"gauss_newton", "schedule=constant scale=1 first_step=1"},
};

void solve(const World& world, const CommandLine& flags) {
  const std::int32_t seed = chosen_seed(flags);
  const std::vector<std::int64_t> widths = chosen_widths(flags);
  Network<double> network(widths, Activation::tanh, seed);
  const Collocation collocation = make_collocation(world, seed);
  const Matrix<double> test = make_test_points(world, seed);

  talweg::Optimizer optimizer(Space(), MPI_COMM_WORLD,
                              chosen_options(flags, shared_options, tuned_options));
  network.add_to(optimizer, "terms=2 bias_locations=1");  // derivatives have no bias
  // One hidden layer has a closed form, which on the host is ten times faster than the streams.
  std::optional<ShallowPoisson> shallow;
  if (widths.size() == 3 && std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace>)
    shallow.emplace(network, collocation);
  const auto own_loss = [&] {
    return shallow ? shallow->loss() : evaluate_loss(network, collocation);
  };
  optimizer.loss_function(own_loss);
  std::optional<PoissonRows> rows;
  if (optimizer.resolved_options().rfind("method=gauss_newton", 0) == 0)
    rows.emplace(network, collocation).bind_to(optimizer, network);

  const auto step_on_rows = [&] {
    const bool with_jacobian = optimizer.wants_derivatives();
    shallow ? shallow->fill(*rows, with_jacobian) : rows->fill(network, collocation, with_jacobian);
    return optimizer.step();
  };
  const auto step_on_gradients = [&] {
    const double own = shallow ? shallow->loss_and_gradients() : own_loss();
    if (!shallow) network.backward();
    if (optimizer.wants_statistics()) {
      if (shallow) network.forward(collocation.inputs, Streams::laplacian);
      record_curvature(optimizer, network, collocation);
    }
    return optimizer.step(own);
  };
  train_pinn(world, flags, optimizer,
             {[&] { return rows ? step_on_rows() : step_on_gradients(); }, own_loss,
              [&] { return rms_error(network, test); }});
}

}  // namespace example

int main(int argc, char** argv) {
  return example::run(argc, argv,
                      {"Trains a tanh network to solve a Poisson problem on the unit square.",
                       example::with_training_flags(example::pinn_flags("10000", "64"),
                                                    {"newton", "sr", "mma", "sqp"})},
                      example::solve);
}
