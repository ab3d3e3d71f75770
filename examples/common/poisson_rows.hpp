#pragma once

#include "common/poisson.hpp"

namespace example {

/// The loss of poisson.hpp as least squares, with a row for each of this rank's points.
struct PoissonRows {
  PoissonRows(const Network<double>& network, const Collocation& points);

  /// The network must have been added to the optimizer.
  void bind_to(talweg::Optimizer& optimizer, const Network<double>& network) const;

  /// For a network of any depth.
  void fill(Network<double>& network, const Collocation& points, bool with_jacobian) const;

  Kokkos::View<double*, Space> residuals, weights;
  Matrix<double> jacobian;  ///< its columns are each layer's weight, and then that layer's bias
};

}  // namespace example
