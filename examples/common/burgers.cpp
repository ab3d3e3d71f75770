#include "common/burgers.hpp"

#include <cmath>

namespace example {
namespace {

constexpr double half_turn = 3.141592653589793;
constexpr double viscosity = 0.01 / half_turn;
constexpr std::int64_t grid_columns = 256, grid_rows = 25;

/// N, Nₓ, Nₜ and Nₓₓ.
constexpr const char* wanted_terms = "value d0 d1 d0d0";

/// Fills the residuals and their derivatives by the terms, and returns the sum of their squares.
double burgers_residuals(const Matrix<float>& points, const Matrix<double>& terms,
                         const Kokkos::View<double*, Space>& residuals,
                         const Matrix<double>& slopes) {
  double squares = 0;
  Kokkos::parallel_reduce(
      "burgers::residuals", Range(0, points.extent(0)),
      KOKKOS_LAMBDA(std::int64_t i, double& sum) {
        const double x = points(i, 0);
        const double t = points(i, 1);
        const double wall = 1 - x * x;
        const double sine = std::sin(half_turn * x);
        const double v = terms(i, 0);
        const double v_x = terms(i, 1);
        const double u = -sine + t * wall * v;
        const double u_t = wall * (v + t * terms(i, 2));
        const double u_x = -half_turn * std::cos(half_turn * x) + t * (wall * v_x - 2 * x * v);
        const double u_xx =
            half_turn * half_turn * sine + t * (wall * terms(i, 3) - 4 * x * v_x - 2 * v);
        residuals(i) = u_t + u * u_x - viscosity * u_xx;
        slopes(i, 0) = wall + t * (wall * u_x - 2 * x * u + 2 * viscosity);
        slopes(i, 1) = t * (wall * u + 4 * viscosity * x);
        slopes(i, 2) = t * wall;
        slopes(i, 3) = -viscosity * t * wall;
        sum += residuals(i) * residuals(i);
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

Matrix<double> corners_of_shock() {
  const double corners[] = {-0.1, 0.2, 0.1, 0.8};
  Matrix<double> points("burgers::corners", 2, 2);
  Kokkos::deep_copy(
      points, Kokkos::View<const double**, Kokkos::LayoutRight, Kokkos::HostSpace>(corners, 2, 2));
  return points;
}

Burgers::Burgers(const World& world, talweg::Network network, std::int64_t points,
                 std::int32_t seed)
    : network_(std::move(network)),
      total_(points),
      share_(world.share(points)),
      seed_(seed),
      points_("burgers::points", share_.count, 2),
      terms_("burgers::terms", share_.count, 4),
      slopes_("burgers::slopes", share_.count, 4),
      residuals_("burgers::residuals", share_.count) {
  const auto [first, own] = world.share(grid_columns * grid_rows);
  grid_ = Matrix<double>("burgers::grid", own, 2);
  exact_ = Kokkos::View<double*, Space>("burgers::exact", own);
  on_grid_ = Kokkos::View<double*, Space>("burgers::on_grid", own);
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
void Burgers::draw_points(std::int64_t number) {
  const talweg::Seed seed = talweg::derive_seed({seed_, number % INT32_MAX}, "points");
  talweg::fill_random(Space(), points_, seed, "distribution=uniform",
                      talweg::Box{{total_, 2}, {share_.first, 0}});
  const Matrix<float> points = points_;
  const std::int64_t first = share_.first;
  const auto total = static_cast<float>(total_);
  Kokkos::parallel_for(
      "burgers::points", Range(0, share_.count), KOKKOS_LAMBDA(std::int64_t i) {
        const float even = 2 * (first + i + points(i, 0)) / total - 1;
        points(i, 0) = even * (2 + even * even) / 3;
      });
}

double Burgers::loss() {
  network_.differentiate(points_, wanted_terms, terms_);
  return burgers_residuals(points_, terms_, residuals_, slopes_) / total_ / 2;
}

double Burgers::backpropagate() {
  loss();
  return network_.backpropagate_residuals(points_, wanted_terms, residuals_, slopes_, {0, total_});
}

double Burgers::rms_error() {
  const Matrix<double> grid = grid_;
  const Kokkos::View<double*, Space> outputs = on_grid_;
  network_.predict(grid, outputs);
  const Kokkos::View<double*, Space> exact = exact_;
  double squares = 0;
  Kokkos::parallel_reduce(
      "burgers::error", Range(0, grid.extent(0)),
      KOKKOS_LAMBDA(std::int64_t i, double& sum) {
        const double x = grid(i, 0);
        const double u = -std::sin(half_turn * x) + grid(i, 1) * (1 - x * x) * outputs(i);
        sum += (u - exact(i)) * (u - exact(i));
      },
      squares);
  return std::sqrt(World::sum(squares) / (grid_columns * grid_rows));
}

}  // namespace example
