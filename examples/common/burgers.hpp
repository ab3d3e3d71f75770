#pragma once

// The loss and the error of a network N for Burgers' equation, uₜ + u·uₓ = ν·uₓₓ with ν = 0.01/π,
// on [−1, 1] × [0, 1]. The form u = −sin(πx) + t·(1 − x²)·N(x, t) meets the start and the walls
// exactly.

#include "common/network.hpp"
#include "common/world.hpp"

namespace example {

/// The exact solution, by the transformation of Cole and Hopf.
double burgers_solution(double x, double t);

class Burgers {
 public:
  /// The ranks share `points` points in each step. Any rank count gives the same set.
  Burgers(const World& world, Network<float>& network, std::int64_t points, std::int32_t seed);

  void draw_points(std::int64_t step);

  /// This rank's terms of half the mean squared residual. It leaves their cotangents.
  double loss();

  /// Gives K-FAC its statistics, at the points of the last loss.
  void record_curvature(talweg::Optimizer& optimizer);

  /// Against the exact solution, on a grid of 256 × 25 points.
  double rms_error();

 private:
  Network<float>& network_;
  std::int64_t total_;
  World::Share share_;
  std::int32_t seed_;
  Matrix<float> draws_, inputs_, grid_;
  Kokkos::View<double*, Space> exact_;
};

}  // namespace example
