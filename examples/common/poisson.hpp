#pragma once

// The loss and the error of a network u for −Δu = f on the unit square, with u = 0 on the boundary.

#include "common/space.hpp"
#include "common/world.hpp"

namespace example {

class Poisson {
 public:
  /// The ranks share the points. Any rank count gives the same set.
  Poisson(const World& world, talweg::Network network, std::int32_t seed);

  /// This rank's terms of ½mean((Δu + f)²) + ½mean(u² on the boundary).
  double loss();

  /// The same, and it gives the optimizer all that its next step wants.
  double backpropagate();

  /// Against the exact solution, over 9,000 other points.
  double rms_error() const;

  /// The points at which a quantity of the network should have given values.
  struct Condition {
    const char* quantity;
    std::int64_t all_points;
    Matrix<double> points;
    Kokkos::View<double*, Space> wanted, found;
  };

 private:
  talweg::Network network_;
  Condition inside_, boundary_, test_;
};

}  // namespace example
