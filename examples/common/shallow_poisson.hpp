#pragma once

#include "common/poisson_rows.hpp"

namespace example {

/// The loss of poisson.hpp for a tanh network with one hidden layer, fused into one kernel:
///   u = Σⱼ vⱼ·σ(wⱼ·x + bⱼ) + c,   Δu = Σⱼ vⱼ·|wⱼ|²·σ″(wⱼ·x + bⱼ)
class ShallowPoisson {
 public:
  /// It shares the network's arrays.
  ShallowPoisson(const Network<double>& network, const Collocation& points);

  /// This rank's terms.
  double loss() const;

  /// The same, and it fills the network's gradients.
  double loss_and_gradients() const;

  /// As PoissonRows::fill.
  void fill(const PoissonRows& rows, bool with_jacobian) const;

 private:
  Network<double>::Layer hidden_, last_;
  Collocation points_;
  Matrix<double> neurons_;  ///< (quantity, neuron)
  Kokkos::View<double***, Kokkos::LayoutRight, Space>
      sums_;  ///< (group of points, quantity, neuron)
};

}  // namespace example
