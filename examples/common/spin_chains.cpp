// With t = tanh θ and u = tanh 2W, flipping a spin s multiplies a unit's cosh θ by cosh 2W·(1 −
// s·t·u), and turns its t into (t − s·u)/(1 − s·t·u). So a chain keeps t, and a flip needs only
// arithmetic.

#include "common/spin_chains.hpp"

namespace example {
namespace {

/// One chain's work. Unit f·sites + j is that of filter f at site j.
struct Walk {
  Matrix<double> weights;
  Matrix<double> flips;   ///< (site, unit): u, and in the last column the product of the cosh 2W
  Matrix<double> hidden;  ///< (chain, unit): t
  Matrix<double> draws;   ///< (chain, move): uniform numbers
  Kokkos::View<std::int64_t*, Space> spins;
  Kokkos::View<double*, Space> energies;
  Kokkos::View<double***, Kokkos::LayoutRight, Space> derivatives;
  int sites, units, samples;

  KOKKOS_FUNCTION double spin(std::int64_t chain, int site) const {
    return (spins(chain) >> (site < sites ? site : site - sites) & 1) != 0 ? 1 : -1;
  }

  /// ψ after flipping that spin, over ψ before.
  KOKKOS_FUNCTION double ratio(std::int64_t chain, int site) const {
    const double s = spin(chain, site);
    double product = flips(site, units);
    for (int unit = 0; unit < units; ++unit)
      product *= 1 - s * hidden(chain, unit) * flips(site, unit);
    return product;
  }

  KOKKOS_FUNCTION void flip(std::int64_t chain, int site) const {
    const double s = spin(chain, site);
    for (int unit = 0; unit < units; ++unit) {
      const double t = hidden(chain, unit);
      hidden(chain, unit) = (t - s * flips(site, unit)) / (1 - s * t * flips(site, unit));
    }
    spins(chain) ^= std::int64_t{1} << site;
  }

  KOKKOS_FUNCTION void measure(std::int64_t chain, std::int64_t sample) const {
    double ring[2 * SpinChains::longest_ring] = {};
    for (int site = 0; site < 2 * sites; ++site) ring[site] = spin(chain, site);
    double energy = 0;
    for (int site = 0; site < sites; ++site)
      energy -= ring[site] * ring[site + 1] + ratio(chain, site);
    energies(sample) = energy;
    for (int f = 0; f < units / sites; ++f) {
      double* row = &derivatives(sample, f, 0);
      for (int k = 0; k < sites; ++k) row[k] = 0;
      for (int j = 0; j < sites; ++j) {
        const double t = hidden(chain, f * sites + j);
        for (int k = 0; k < sites; ++k) row[k] += t * ring[j + k];
      }
    }
  }

  KOKKOS_FUNCTION void operator()(std::int64_t chain) const {
    for (int unit = 0; unit < units; ++unit) {
      double angle = 0;
      for (int k = 0; k < sites; ++k)
        angle += weights(unit / sites, k) * spin(chain, unit % sites + k);
      hidden(chain, unit) = std::tanh(angle);
    }
    for (int move = 0; move < samples * sites; ++move) {
      // The whole part of one draw picks the site, and its fraction decides.
      const double draw = draws(chain, move) * sites;
      const int site = static_cast<int>(draw);
      const double gain = ratio(chain, site);
      if (draw - site < gain * gain) flip(chain, site);
      if ((move + 1) % sites == 0) measure(chain, chain * samples + move / sites);
    }
  }
};

void tabulate_flips(const Matrix<double>& weights, const Matrix<double>& flips) {
  const auto sites = static_cast<std::int64_t>(weights.extent(1));
  const auto units = static_cast<std::int64_t>(weights.size());
  Kokkos::parallel_for(
      "spins::tabulate", Range(0, sites), KOKKOS_LAMBDA(std::int64_t site) {
        flips(site, units) = 1;
        for (std::int64_t unit = 0; unit < units; ++unit) {
          const double weight = weights(unit / sites, (site + sites - unit % sites) % sites);
          flips(site, unit) = std::tanh(2 * weight);
          flips(site, units) *= std::cosh(2 * weight);
        }
      });
}

}  // namespace

SpinChains::SpinChains(const World& world, const Matrix<double>& weights,
                       std::int64_t samples_per_chain)
    : spins(chains),
      own_(world.share(chains)),
      weights_(weights),
      flips_("spins::flips", weights.extent(1), weights.size() + 1),
      hidden_("spins::hidden", own_.count, weights.size()),
      draws_("spins::draws", own_.count, samples_per_chain * weights.extent(1)),
      own_spins_("spins::spins", own_.count) {
  energies = decltype(energies)("spins::energies", own_.count * samples_per_chain);
  derivatives = decltype(derivatives)("spins::derivatives", energies.size(), weights.extent(0),
                                      weights.extent(1));
}

void SpinChains::sample(talweg::Seed seed) {
  const auto sites = static_cast<int>(weights_.extent(1));
  const auto moves = static_cast<int>(draws_.extent(1));
  talweg::fill_random(Space(), draws_, seed, "distribution=uniform",
                      talweg::Box{{chains, moves}, {own_.first, 0}});
  tabulate_flips(weights_, flips_);
  const Kokkos::View<std::int64_t*, Kokkos::HostSpace> own(spins.data() + own_.first, own_.count);
  Kokkos::deep_copy(own_spins_, own);
  Kokkos::parallel_for("spins::walk", Range(0, own_.count),
                       Walk{weights_, flips_, hidden_, draws_, own_spins_, energies, derivatives,
                            sites, static_cast<int>(weights_.size()), moves / sites});
  std::fill(spins.begin(), spins.end(), 0);
  Kokkos::deep_copy(own, own_spins_);
  MPI_Allreduce(MPI_IN_PLACE, spins.data(), chains, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
}

}  // namespace example
