#include "common/beam.hpp"

#include <cmath>
#include <limits>
#include <utility>

namespace example {
namespace {

using Index = Strip::Index;

/// Integrates a unit cell's stiffness. Products of the shape functions' slopes have closed forms.
Matrix<double> unit_stiffness() {
  constexpr double nu = 0.3;
  constexpr double shear = (1 - nu) / 2;
  Matrix<double> element("element", 8, 8);
  const auto host = Kokkos::create_mirror_view(element);
  for (int p = 0; p < 4; ++p) {
    for (int q = 0; q < 4; ++q) {
      const auto way = [](int side) { return side == 1 ? 1.0 : -1.0; };
      const double xx = way(p / 2) * way(q / 2) * (p % 2 == q % 2 ? 1.0 / 3 : 1.0 / 6);
      const double yy = way(p % 2) * way(q % 2) * (p / 2 == q / 2 ? 1.0 / 3 : 1.0 / 6);
      const double xy = way(p / 2) * way(q % 2) / 4;
      const double yx = way(p % 2) * way(q / 2) / 4;
      host(2 * p, 2 * q) = (xx + shear * yy) / (1 - nu * nu);
      host(2 * p, 2 * q + 1) = (nu * xy + shear * yx) / (1 - nu * nu);
      host(2 * p + 1, 2 * q) = (nu * yx + shear * xy) / (1 - nu * nu);
      host(2 * p + 1, 2 * q + 1) = (yy + shear * xx) / (1 - nu * nu);
    }
  }
  Kokkos::deep_copy(element, host);
  return element;
}

KOKKOS_INLINE_FUNCTION bool is_fixed(const Strip& strip, Index i, Index j, int axis) {
  return axis == 0 ? strip.x_of(i) == 0 : strip.x_of(i) == strip.nx && j == 0;
}

/// One row of a cell's stiffness, times the displacements of that cell's corners.
KOKKOS_INLINE_FUNCTION double row_times(const Matrix<double>& element, int row,
                                        const Matrix<double>& u, Index i, Index j) {
  double sum = 0;
  for (int k = 0; k < 4; ++k)
    sum += element(row, k) * u(i, 2 * j + k) + element(row, 4 + k) * u(i + 1, 2 * j + k);
  return sum;
}

}  // namespace

Beam::Beam(const Strip& strip)
    : strip_(strip),
      element_(unit_stiffness()),
      residual_(strip.node_field("residual")),
      direction_(strip.node_field("direction")),
      product_(strip.node_field("product")),
      inverse_diagonal_(strip.node_field("inverse_diagonal")) {}

double Beam::multiply(const Matrix<double>& moduli, const Matrix<double>& u,
                      const Matrix<double>& product) const {
  const Strip strip = strip_;
  const Matrix<double> element = element_;
  strip.exchange(u, 1);
  return strip.sum_nodes(
      "stiffness", KOKKOS_LAMBDA(Index i, Index j) {
        double force[2] = {};
        for (int corner = 0; corner < 4; ++corner) {
          const Index a = i - corner / 2;
          const Index b = j - corner % 2;
          for (int axis = 0; axis < 2 && strip.has_cell(a, b); ++axis)
            force[axis] += moduli(a, b) * row_times(element, 2 * corner + axis, u, a, b);
        }
        for (int axis = 0; axis < 2; ++axis)
          product(i, 2 * j + axis) = is_fixed(strip, i, j, axis) ? 0 : force[axis];
        return u(i, 2 * j) * force[0] + u(i, 2 * j + 1) * force[1];
      });
}

double Beam::compliance(const Matrix<double>& moduli, const Load& load,
                        const Matrix<double>& derivatives) const {
  const Strip strip = strip_;
  const Matrix<double> element = element_;
  const Matrix<double> u = load.displacement;
  const Matrix<double> r = residual_;
  const Matrix<double> p = direction_;
  const Matrix<double> q = product_;
  const Matrix<double> jacobi = inverse_diagonal_;
  const Index loaded = load.x;
  multiply(moduli, u, q);
  double square = strip.sum_nodes(
      "first_residual", KOKKOS_LAMBDA(Index i, Index j) {
        double around = 0;
        for (int corner = 0; corner < 4; ++corner) {
          if (strip.has_cell(i - corner / 2, j - corner % 2))
            around += moduli(i - corner / 2, j - corner % 2);
        }
        double sum = 0;
        for (Index k = 2 * j; k < 2 * j + 2; ++k) {
          const bool is_loaded = strip.x_of(i) == loaded && k == 2 * strip.ny + 1;
          jacobi(i, k) = 1 / (around * element(0, 0));
          r(i, k) = (is_loaded ? -1 : 0) - q(i, k);
          p(i, k) = jacobi(i, k) * r(i, k);
          sum += p(i, k) * r(i, k);
        }
        return sum;
      });
  for (Index round = 0; square > 1e-16; ++round) {
    if (round > 1000 * (strip.nx + strip.ny)) return std::numeric_limits<double>::quiet_NaN();
    const double step = square / multiply(moduli, p, q);
    const double next = strip.sum_nodes(
        "descend", KOKKOS_LAMBDA(Index i, Index j) {
          double sum = 0;
          for (Index k = 2 * j; k < 2 * j + 2; ++k) {
            u(i, k) += step * p(i, k);
            r(i, k) -= step * q(i, k);
            sum += jacobi(i, k) * r(i, k) * r(i, k);
          }
          return sum;
        });
    const double keep = next / std::exchange(square, next);
    strip.for_nodes(
        "turn", KOKKOS_LAMBDA(Index i, Index j) {
          for (Index k = 2 * j; k < 2 * j + 2; ++k)
            p(i, k) = jacobi(i, k) * r(i, k) + keep * p(i, k);
        });
  }

  // 2·fᵀu − uᵀKu is the compliance, with an error of second order in that of u.
  strip.exchange(u, 1);
  return strip.sum_cells(
      "compliance", KOKKOS_LAMBDA(Index i, Index j) {
        double energy = 0;
        for (int row = 0; row < 8; ++row)
          energy += u(i + row / 4, 2 * j + row % 4) * row_times(element, row, u, i, j);
        derivatives(i, j) = -energy;
        const bool is_loaded = strip.x_of(i) == loaded && j + 1 == strip.ny;
        return (is_loaded ? -2 * u(i, 2 * j + 3) : 0) - moduli(i, j) * energy;
      });
}

}  // namespace example
