// A physics-informed network for −Δu = 2π²·sin(πx)·sin(πy) on the unit square, with u = 0 on the
// boundary. The set-up is that of Dangel, Müller and Zeinhofer, arXiv:2405.15603.

#include <algorithm>
#include <cmath>

#include "common/network.hpp"
#include "common/training.hpp"

namespace example {

constexpr double pi = 3.141592653589793;
constexpr std::int64_t interior_points = 900;
constexpr std::int64_t boundary_points = 120;
constexpr std::int64_t test_points = 9000;

/// The schedule does not depend on --steps, so a short run can be carried on as a longer one.
const char* const shared_options =
    "gradient_reduction=sum schedule=cosine decay_steps=10000 min_lr_factor=0.01";

const std::map<std::string, std::string> tuned_options{
    {"adam", "lr=1e-2"},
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
    {"shampoo", "lr=1e-2 beta1=0.99 precondition_frequency=2 exponent_multiplier=2"},
    {"kl_shampoo", "lr=1e-2 beta1=0.99 precondition_frequency=2"},
    {"soap", "lr=2e-2 beta1=0.99 beta2=0.999 precondition_frequency=2"},
    {"lingvo_shampoo", "lr=0.1 momentum=0.9 start_preconditioning_steps=10"},
    {"muon", "lr=3e-3 momentum=0.99 weight_decay=0"},
    {"kfac",
     "lr=1 schedule=constant momentum=0.5 line_search=true damping_form=even damping=1e-24 "
     "curvature_ema=0.5 inverse_period=1 burn_in_steps=0"},
    {"lbfgs", "schedule=constant history=100 gradient_tolerance=0 objective_tolerance=0"},
};

KOKKOS_INLINE_FUNCTION double exact_solution(double x, double y) {
  return std::sin(pi * x) * std::sin(pi * y);
}

/// This rank's share of `count` uniform points in the square. Any rank count gives the same set.
Matrix<double> random_points(const World& world, std::int64_t count, std::int32_t seed,
                             const char* name) {
  const auto [first, own] = world.share(count);
  Matrix<double> points("points", own, 2);
  talweg::fill_random(Space(), points, talweg::derive_seed({seed, 0}, name), "distribution=uniform",
                      talweg::Box{{count, 2}, {first, 0}});
  return points;
}

/// The network's input streams: the points inside, then those on the boundary.
struct Collocation {
  Matrix<double> inputs;
  std::int64_t inside, count;
};

Collocation make_collocation(const World& world, std::int32_t seed) {
  const Matrix<double> interior = random_points(world, interior_points, seed, "interior");
  const Matrix<double> boundary = random_points(world, boundary_points, seed, "boundary");
  const auto inside = static_cast<std::int64_t>(interior.extent(0));
  const std::int64_t n = inside + static_cast<std::int64_t>(boundary.extent(0));
  const Matrix<double> inputs("collocation", 4 * n, 2);
  Kokkos::parallel_for(
      "make_collocation", Range(0, n), KOKKOS_LAMBDA(std::int64_t i) {
        if (i < inside) {
          inputs(i, 0) = interior(i, 0);
          inputs(i, 1) = interior(i, 1);
        } else {  // one coordinate picks a side, and the other a place along it
          const int side = static_cast<int>(4 * boundary(i - inside, 0));
          inputs(i, side / 2) = side % 2;
          inputs(i, 1 - side / 2) = boundary(i - inside, 1);
        }
        inputs(n + i, 0) = 1;      // ∂x/∂x
        inputs(2 * n + i, 1) = 1;  // ∂y/∂y
      });
  return {inputs, inside, n};
}

/// This rank's terms of ½mean(residual²) + ½mean(boundary²). It leaves their cotangents.
double evaluate_loss(Network<double>& network, const Collocation& points) {
  const Matrix<double> u = network.forward(points.inputs, Streams::laplacian);
  const Matrix<double> du = network.output_cotangent();
  const std::int64_t n = points.count;
  Kokkos::deep_copy(Space(), du, 0);
  double loss = 0;
  Kokkos::parallel_reduce(
      "loss", Range(0, n),
      KOKKOS_LAMBDA(std::int64_t i, double& sum) {
        const bool inside = i < points.inside;
        const std::int64_t row = inside ? 3 * n + i : i;  // Δu inside, and u on the boundary
        const double source =
            2 * pi * pi * exact_solution(points.inputs(i, 0), points.inputs(i, 1));
        const double residual = u(row, 0) + (inside ? source : 0);
        du(row, 0) = residual / (inside ? double{interior_points} : double{boundary_points});
        sum += residual * du(row, 0) / 2;
      },
      loss);
  return loss;
}

/// A point's loss is half its residual squared, so the cotangent 1 gives the Gauss-Newton matrix.
void record_curvature(talweg::Optimizer& optimizer, Network<double>& network,
                      const Collocation& points) {
  const Matrix<double> du = network.output_cotangent();
  Kokkos::parallel_for(
      "unit_cotangents", Range(0, points.count),
      KOKKOS_LAMBDA(std::int64_t i) { du(i < points.inside ? 3 * points.count + i : i, 0) = 1; });
  network.propagate();
  network.record(optimizer, 0, points.inside, Streams::laplacian, 0);
  network.record(optimizer, points.inside, points.count - points.inside, Streams::values, 1);
}

double rms_error(Network<double>& network, const Matrix<double>& points) {
  const Matrix<double> u = network.forward(points);
  double squares = 0;
  Kokkos::parallel_reduce(
      "rms_error", Range(0, points.extent(0)),
      KOKKOS_LAMBDA(std::int64_t i, double& sum) {
        const double error = u(i, 0) - exact_solution(points(i, 0), points(i, 1));
        sum += error * error;
      },
      squares);
  return std::sqrt(World::sum(squares) / test_points);
}

void solve(const World& world, const CommandLine& flags) {
  const std::int64_t steps = flags.integer("steps", 0, 1'000'000'000);
  const std::int32_t seed = chosen_seed(flags);
  std::vector<std::int64_t> widths = flags.integers("hidden", 1, 1 << 16);
  widths.insert(widths.begin(), 2);
  widths.push_back(1);

  Network<double> network(widths, Activation::tanh, seed);
  const Collocation collocation = make_collocation(world, seed);
  const Matrix<double> test = random_points(world, test_points, seed, "test");

  talweg::Optimizer optimizer(Space(), MPI_COMM_WORLD,
                              chosen_options(flags, shared_options, tuned_options));
  network.add_to(optimizer, "terms=2 bias_locations=1");  // derivatives have no bias
  optimizer.loss_function([&] { return evaluate_loss(network, collocation); });
  Journal journal(world, flags, optimizer, "loss,rms_error", 250);

  while (optimizer.step_count() < steps) {
    const double own = evaluate_loss(network, collocation);
    network.backward();
    if (optimizer.wants_statistics()) record_curvature(optimizer, network, collocation);
    const talweg::StepReport report = optimizer.step(own);
    // After a skipped step the same points would give the same gradient for ever.
    const bool last = report.step == steps || report.skipped || !report.running();
    if (last || report.step % 250 == 0) {
      const double error = rms_error(network, test);
      journal.record({report.objective, error});
      if (last || report.step % 1000 == 0) {
        world.print("step %6lld   loss %.3e   error %.3e\n", static_cast<long long>(report.step),
                    report.objective, error);
      }
    }
    if (!journal.go_on(last)) break;
  }
  optimizer.restore_best();  // L-BFGS has left its next trial point in the network
  const double loss = World::sum(evaluate_loss(network, collocation));
  world.print("method=%s status=%s ranks=%d steps=%lld seconds=%.2f loss=%.10e rms_error=%.10e\n",
              flags.text("method").c_str(), journal.status(), world.size,
              static_cast<long long>(optimizer.step_count()), journal.seconds(), loss,
              rms_error(network, test));
}

}  // namespace example

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      {"Trains a tanh network to solve a Poisson problem on the unit square.",
       example::with_training_flags({{"steps", "N", "10000", "in all, with any before a resume"},
                                     {"hidden", "N,N,...", "64", "the hidden layers' widths"}})},
      example::solve);
}
