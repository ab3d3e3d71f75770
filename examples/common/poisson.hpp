#pragma once

// The loss and the error of a network u for −Δu = f on the unit square, with u = 0 on the boundary.

#include "common/network.hpp"
#include "common/world.hpp"

namespace example {

/// This rank's share of the points at which the loss is taken. Any rank count gives the same set.
struct Collocation {
  static constexpr std::int64_t all_inside = 900, all_on_boundary = 120;

  Matrix<double> inputs;  ///< the network's streams: the points inside, then those on the boundary
  Kokkos::View<double*, Space> source;  ///< f inside, and 0 on the boundary
  std::int64_t inside, count;

  /// Of point i in its mean.
  KOKKOS_FUNCTION double weight(std::int64_t i) const {
    return i < inside ? 1.0 / all_inside : 1.0 / all_on_boundary;
  }

  /// Where the network's output for point i is: Δu inside, and u on the boundary.
  KOKKOS_FUNCTION std::int64_t output_row(std::int64_t i) const {
    return i < inside ? 3 * count + i : i;
  }
};

Collocation make_collocation(const World& world, std::int32_t seed);

/// This rank's terms of ½mean((Δu + f)²) + ½mean(u² on the boundary). It leaves their cotangents.
double evaluate_loss(Network<double>& network, const Collocation& points);

/// Gives each point's residual the cotangent 1, and fills the layers' cotangents from that.
void propagate_from_residuals(Network<double>& network, const Collocation& points);

/// Gives K-FAC its statistics, after the network has run forward on these points.
void record_curvature(talweg::Optimizer& optimizer, Network<double>& network,
                      const Collocation& points);

/// This rank's share of 9,000 other points.
Matrix<double> make_test_points(const World& world, std::int32_t seed);

/// Against the exact solution, over the test points of all ranks.
double rms_error(Network<double>& network, const Matrix<double>& points);

}  // namespace example
