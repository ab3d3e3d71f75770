#include "common/poisson.hpp"

#include <cmath>

namespace example {
namespace {

constexpr double pi = 3.141592653589793;
constexpr std::int64_t test_points = 9000;

KOKKOS_INLINE_FUNCTION double exact_solution(double x, double y) {
  return std::sin(pi * x) * std::sin(pi * y);
}

/// This rank's share of `count` uniform points in the square.
Matrix<double> random_points(const World& world, std::int64_t count, std::int32_t seed,
                             const char* name) {
  const auto [first, own] = world.share(count);
  Matrix<double> points("points", own, 2);
  talweg::fill_random(Space(), points, talweg::derive_seed({seed, 0}, name), "distribution=uniform",
                      talweg::Box{{count, 2}, {first, 0}});
  return points;
}

}  // namespace

Collocation make_collocation(const World& world, std::int32_t seed) {
  const Matrix<double> interior = random_points(world, Collocation::all_inside, seed, "interior");
  const Matrix<double> boundary =
      random_points(world, Collocation::all_on_boundary, seed, "boundary");
  const auto inside = static_cast<std::int64_t>(interior.extent(0));
  const std::int64_t n = inside + static_cast<std::int64_t>(boundary.extent(0));
  const Matrix<double> inputs("collocation", 4 * n, 2);
  const Kokkos::View<double*, Space> source("source", n);
  Kokkos::parallel_for(
      "make_collocation", Range(0, n), KOKKOS_LAMBDA(std::int64_t i) {
        if (i < inside) {
          inputs(i, 0) = interior(i, 0);
          inputs(i, 1) = interior(i, 1);
          source(i) = 2 * pi * pi * exact_solution(inputs(i, 0), inputs(i, 1));
        } else {  // one coordinate picks a side, and the other a place along it
          const int side = static_cast<int>(4 * boundary(i - inside, 0));
          inputs(i, side / 2) = side % 2;
          inputs(i, 1 - side / 2) = boundary(i - inside, 1);
        }
        inputs(n + i, 0) = 1;      // ∂x/∂x
        inputs(2 * n + i, 1) = 1;  // ∂y/∂y
      });
  return {inputs, source, inside, n};
}

double evaluate_loss(Network<double>& network, const Collocation& points) {
  const Matrix<double> u = network.forward(points.inputs, Streams::laplacian);
  const Matrix<double> du = network.output_cotangent();
  const std::int64_t n = points.count;
  Kokkos::deep_copy(Space(), du, 0);
  double loss = 0;
  Kokkos::parallel_reduce(
      "loss", Range(0, n),
      KOKKOS_LAMBDA(std::int64_t i, double& sum) {
        const std::int64_t row = points.output_row(i);
        const double residual = u(row, 0) + points.source(i);
        du(row, 0) = residual * points.weight(i);
        sum += residual * du(row, 0) / 2;
      },
      loss);
  return loss;
}

void propagate_from_residuals(Network<double>& network, const Collocation& points) {
  const Matrix<double> du = network.output_cotangent();
  Kokkos::deep_copy(Space(), du, 0);
  Kokkos::parallel_for(
      "unit_cotangents", Range(0, points.count),
      KOKKOS_LAMBDA(std::int64_t i) { du(points.output_row(i), 0) = 1; });
  network.propagate();
}

/// A point's loss is half its residual squared, so the cotangent 1 gives the Gauss-Newton matrix.
void record_curvature(talweg::Optimizer& optimizer, Network<double>& network,
                      const Collocation& points) {
  propagate_from_residuals(network, points);
  network.record(optimizer, 0, points.inside, Streams::laplacian, 0);
  network.record(optimizer, points.inside, points.count - points.inside, Streams::values, 1);
}

Matrix<double> make_test_points(const World& world, std::int32_t seed) {
  return random_points(world, test_points, seed, "test");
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

}  // namespace example
