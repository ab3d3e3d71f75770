#include "common/poisson.hpp"

#include <cmath>

namespace example {
namespace {

constexpr double pi = 3.141592653589793;

using Condition = Poisson::Condition;

/// For this rank's share of `count` uniform points in the square, wants `factor` times the
/// solution.
Condition random_condition(const World& world, const char* quantity, std::int64_t count,
                           const talweg::Seed& seed, double factor) {
  const auto [first, own] = world.share(count);
  const Condition made{quantity, count, Matrix<double>("points", own, 2),
                       Kokkos::View<double*, Space>("wanted", own),
                       Kokkos::View<double*, Space>("found", own)};
  talweg::fill_random(Space(), made.points, seed, "distribution=uniform",
                      talweg::Box{{count, 2}, {first, 0}});
  Kokkos::parallel_for(
      "poisson::condition", Range(0, own), KOKKOS_LAMBDA(std::int64_t i) {
        made.wanted(i) =
            factor * std::sin(pi * made.points(i, 0)) * std::sin(pi * made.points(i, 1));
      });
  return made;
}

/// One coordinate picks a side, and the other a place along it.
void move_to_boundary(const Matrix<double>& points) {
  Kokkos::parallel_for(
      "poisson::boundary", Range(0, points.extent(0)), KOKKOS_LAMBDA(std::int64_t i) {
        const int side = static_cast<int>(4 * points(i, 0));
        points(i, 1 - side / 2) = points(i, 1);
        points(i, side / 2) = side % 2;
      });
}

/// This rank's part of the mean squared error.
double mean_square(const talweg::Network& network, const Condition& condition) {
  const auto found = condition.found;
  const auto wanted = condition.wanted;
  network.differentiate(condition.points, condition.quantity, found);
  double squares = 0;
  Kokkos::parallel_reduce(
      "poisson::errors", Range(0, found.extent(0)),
      KOKKOS_LAMBDA(std::int64_t i, double& sum) {
        sum += (found(i) - wanted(i)) * (found(i) - wanted(i));
      },
      squares);
  return squares / static_cast<double>(condition.all_points);
}

}  // namespace

Poisson::Poisson(const World& world, talweg::Network network, std::int32_t seed)
    : network_(std::move(network)),
      inside_(random_condition(world, "laplacian", 900, talweg::derive_seed({seed, 0}, "interior"),
                               -2 * pi * pi)),
      boundary_(
          random_condition(world, "value", 120, talweg::derive_seed({seed, 0}, "boundary"), 0)),
      test_(random_condition(world, "value", 9000, talweg::derive_seed({seed, 0}, "test"), 1)) {
  move_to_boundary(boundary_.points);
}

double Poisson::loss() {
  return (mean_square(network_, inside_) + mean_square(network_, boundary_)) / 2;
}

double Poisson::backpropagate() {
  double own = 0;
  int number = 0;
  for (const Condition* term : {&inside_, &boundary_})
    own += network_.backpropagate_terms(term->points, term->quantity, term->wanted,
                                        {number++, term->all_points});
  return own;
}

double Poisson::rms_error() const { return std::sqrt(World::sum(mean_square(network_, test_))); }

}  // namespace example
