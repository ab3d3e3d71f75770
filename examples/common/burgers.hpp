#pragma once

// The loss and the error of a network N for Burgers' equation, uₜ + u·uₓ = ν·uₓₓ with ν = 0.01/π,
// on [−1, 1] × [0, 1]. The form u = −sin(πx) + t·(1 − x²)·N(x, t) meets the start and the walls
// exactly.

#include "common/space.hpp"
#include "common/world.hpp"

namespace example {

/// The exact solution, by the transformation of Cole and Hopf.
double burgers_solution(double x, double t);

/// Two points (x, t) on either side of where the shock forms.
Matrix<double> corners_of_shock();

class Burgers {
 public:
  /// The ranks share `points` points in each step. Any rank count gives the same set.
  Burgers(const World& world, talweg::Network network, std::int64_t points, std::int32_t seed);

  /// Draws the set of points with that number.
  void draw_points(std::int64_t number);

  /// This rank's terms of half the mean squared residual.
  double loss();

  /// The same, and it gives the optimizer all that its next step wants.
  double backpropagate();

  /// Against the exact solution, on a grid of 256 × 25 points.
  double rms_error();

 private:
  talweg::Network network_;
  std::int64_t total_;
  World::Share share_;
  std::int32_t seed_;
  Matrix<float> points_;
  Matrix<double> terms_, slopes_, grid_;
  Kokkos::View<double*, Space> residuals_, exact_, on_grid_;
};

}  // namespace example
