#include "common/burgers.hpp"

#include <cmath>

namespace example {
namespace {

constexpr double half_turn = 3.141592653589793;
constexpr double viscosity = 0.01 / half_turn;
constexpr std::int64_t grid_columns = 256, grid_rows = 25;

/// The network carries its derivatives in x per this length. In the shock they would otherwise be
/// thousands of times its values, and would swamp those in K-FAC's factors.
constexpr double x_unit = 1.0 / 16;

/// Returns the sum of the squared residuals, and sets the cotangents of the network's four streams
/// to each residual's derivatives, times `factor` and the residual, or alone if `factor` is 0.
double burgers_residuals(const Matrix<float>& inputs, const Matrix<float>& net,
                         const Matrix<float>& cotangents, double factor) {
  const auto n = static_cast<std::int64_t>(inputs.extent(0)) / 4;
  double squares = 0;
  Kokkos::parallel_reduce(
      "burgers::residuals", Range(0, n),
      KOKKOS_LAMBDA(std::int64_t i, double& sum) {
        const double x = inputs(i, 0);
        const double t = inputs(i, 1);
        const double wall = 1 - x * x;
        const double sine = std::sin(half_turn * x);
        const double v = net(i, 0);
        const double v_x = net(n + i, 0) / x_unit;
        const double v_xx = net(3 * n + i, 0) / (x_unit * x_unit);
        const double u = -sine + t * wall * v;
        const double u_t = wall * (v + t * net(2 * n + i, 0));
        const double u_x = -half_turn * std::cos(half_turn * x) + t * (wall * v_x - 2 * x * v);
        const double u_xx = half_turn * half_turn * sine + t * (wall * v_xx - 4 * x * v_x - 2 * v);
        const double residual = u_t + u * u_x - viscosity * u_xx;
        const double by_stream[] = {wall + t * (wall * u_x - 2 * x * u + 2 * viscosity),
                                    t * (wall * u + 4 * viscosity * x) / x_unit, t * wall,
                                    -viscosity * t * wall / (x_unit * x_unit)};
        const double weight = factor == 0 ? 1 : factor * residual;
        for (int k = 0; k < 4; ++k) cotangents(k * n + i, 0) = weight * by_stream[k];
        sum += residual * residual;
      },
      squares);
  return squares;
}

}  // namespace

/// u = −⟨sin π(x − η)⟩, with the weight exp(−cos π(x − η)/2πν − η²/4νt). The trapezoidal rule
/// converges quickly on such an integrand.
double burgers_solution(double x, double t) {
  double moment = 0;
  double mass = 0;
  for (int k = -120; k <= 120; ++k) {
    const double z = 0.1 * k;
    const double angle = half_turn * (x - 2 * std::sqrt(viscosity * t) * z);
    const double weight = std::exp(-std::cos(angle) / (2 * half_turn * viscosity) - z * z);
    moment += std::sin(angle) * weight;
    mass += weight;
  }
  return -moment / mass;
}

Burgers::Burgers(const World& world, Network<float>& network, std::int64_t points,
                 std::int32_t seed)
    : network_(network),
      total_(points),
      share_(world.share(points)),
      seed_(seed),
      draws_("burgers::draws", share_.count, 2),
      inputs_("burgers::inputs", 4 * share_.count, 2) {
  const auto [first, own] = world.share(grid_columns * grid_rows);
  grid_ = Matrix<float>("burgers::grid", own, 2);
  exact_ = Kokkos::View<double*, Space>("burgers::exact", own);
  const auto grid = Kokkos::create_mirror_view(grid_);
  const auto exact = Kokkos::create_mirror_view(exact_);
  for (std::int64_t i = 0; i < own; ++i) {
    const std::int64_t row = (first + i) / grid_columns;
    grid(i, 0) = 2.0 * ((first + i) % grid_columns) / (grid_columns - 1) - 1;
    grid(i, 1) = (row + 1.0) / grid_rows;
    exact(i) = burgers_solution(grid(i, 0), grid(i, 1));
  }
  Kokkos::deep_copy(grid_, grid);
  Kokkos::deep_copy(exact_, exact);
}

/// The shock at x = 0 is about 0.01 wide, so the points crowd towards it. Each has its own strip of
/// x, which steadies the gradient.
void Burgers::draw_points(std::int64_t step) {
  const talweg::Seed seed = talweg::derive_seed({seed_, step % INT32_MAX}, "points");
  talweg::fill_random(Space(), draws_, seed, "distribution=uniform",
                      talweg::Box{{total_, 2}, {share_.first, 0}});
  const Matrix<float> draws = draws_;
  const Matrix<float> inputs = inputs_;
  const std::int64_t n = share_.count;
  const std::int64_t first = share_.first;
  const auto total = static_cast<float>(total_);
  Kokkos::parallel_for(
      "burgers::points", Range(0, n), KOKKOS_LAMBDA(std::int64_t i) {
        const float even = 2 * (first + i + draws(i, 0)) / total - 1;
        inputs(i, 0) = even * (2 + even * even) / 3;
        inputs(i, 1) = draws(i, 1);
        inputs(n + i, 0) = x_unit;  // ∂x/∂x, per x_unit
        inputs(2 * n + i, 1) = 1;   // ∂t/∂t
      });
}

double Burgers::loss() {
  const Matrix<float> outputs = network_.forward(inputs_, Streams::laplacian);
  return burgers_residuals(inputs_, outputs, network_.output_cotangent(), 1.0 / total_) / total_ /
         2;
}

void Burgers::record_curvature(talweg::Optimizer& optimizer) {
  burgers_residuals(inputs_, network_.output(), network_.output_cotangent(), 0);
  network_.propagate();
  network_.record(optimizer, 0, share_.count, Streams::laplacian);
}

double Burgers::rms_error() {
  const Matrix<float> grid = grid_;
  const Matrix<float> outputs = network_.forward(grid);
  const Kokkos::View<double*, Space> exact = exact_;
  double squares = 0;
  Kokkos::parallel_reduce(
      "burgers::error", Range(0, grid.extent(0)),
      KOKKOS_LAMBDA(std::int64_t i, double& sum) {
        const double x = grid(i, 0);
        const double u = -std::sin(half_turn * x) + grid(i, 1) * (1 - x * x) * outputs(i, 0);
        sum += (u - exact(i)) * (u - exact(i));
      },
      squares);
  return std::sqrt(World::sum(squares) / (grid_columns * grid_rows));
}

}  // namespace example
