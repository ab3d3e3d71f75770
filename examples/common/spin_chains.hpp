#pragma once

#include <vector>

#include "common/space.hpp"
#include "common/world.hpp"

namespace example {

/// Metropolis chains that sample |ψ|² for a ring of spins s = ±1 with H = −Σ σᶻᵢ·σᶻᵢ₊₁ − Σ σˣᵢ.
///
/// ψ is a restricted Boltzmann machine (Carleo and Troyer, arXiv:1606.02318) with the ring's
/// symmetries. Each filter f gives a hidden unit at each site j, and there are no biases:
///   ψ(s) = Π cosh θ(f, j),   θ(f, j) = Σₖ W(f, k)·s(j + k).
class SpinChains {
 public:
  static constexpr std::int64_t chains = 128, longest_ring = 62;

  /// `weights` is (filters, sites). The ranks share the chains.
  SpinChains(const World& world, const Matrix<double>& weights, std::int64_t samples_per_chain);

  /// Runs each chain on, and fills this rank's samples. The seed alone decides the moves, whatever
  /// the number of ranks. Collective.
  void sample(talweg::Seed seed);

  /// Every chain's spins, as bits. Every rank has them all, so a checkpoint can hold them as an
  /// extra.
  std::vector<std::int64_t> spins;

  Kokkos::View<double*, Space> energies;  ///< of each sample, chain by chain
  Kokkos::View<double***, Kokkos::LayoutRight, Space> derivatives;  ///< of log ψ by the weights

 private:
  World::Share own_;
  Matrix<double> weights_, flips_, hidden_, draws_;
  Kokkos::View<std::int64_t*, Space> own_spins_;
};

}  // namespace example
