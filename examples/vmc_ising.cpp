// Variational Monte Carlo for the ground state of the transverse-field Ising ring at its critical
// field, by stochastic reconfiguration. For N sites the exact energy is −2/sin(π/2N).

#include <cmath>

#include "common/spin_chains.hpp"
#include "common/training.hpp"

namespace example {

/// The schedule does not depend on --steps, so a short run can be carried on as a longer one.
const char* const sr_options =
    "method=sr lr=0.03 damping=1e-4 max_step_norm=0.05 schedule=cosine decay_steps=1000 "
    "min_lr_factor=0.1";

constexpr std::int64_t samples_per_chain = 16;

struct Estimate {
  double mean, error;
};

/// The chains are independent of each other, so the scatter of their means gives the error.
Estimate measure_energy(SpinChains& sampler, std::int32_t seed, std::int64_t rounds) {
  const auto energies = Kokkos::create_mirror_view(sampler.energies);
  std::vector<double> means(energies.size() / samples_per_chain);
  for (std::int64_t round = 0; round < rounds; ++round) {
    sampler.sample(talweg::derive_seed({seed, round}, "measure"));
    Kokkos::deep_copy(energies, sampler.energies);
    for (std::size_t i = 0; i < energies.size(); ++i)
      means[i / samples_per_chain] += energies(i) / static_cast<double>(rounds * samples_per_chain);
  }
  constexpr auto chains = static_cast<double>(SpinChains::chains);
  double sum = 0;
  for (const double own : means) sum += own;
  const double mean = World::sum(sum) / chains;
  double squares = 0;
  for (const double own : means) squares += (own - mean) * (own - mean);
  return {mean, std::sqrt(World::sum(squares) / (chains * (chains - 1)))};
}

void find_ground_state(const World& world, const CommandLine& flags) {
  const std::int64_t sites = flags.integer("sites", 2, SpinChains::longest_ring);
  const std::int64_t steps = flags.integer("steps", 0, 1'000'000'000);
  const std::int64_t rounds = flags.integer("rounds", 1, 1'000'000);
  const std::int32_t seed = chosen_seed(flags);
  const Matrix<double> weights("weights", flags.integer("filters", 1, 1000), sites);
  talweg::fill_random(Space(), weights, talweg::derive_seed({seed, 0}, "weights"),
                      "distribution=normal stddev=0.02");
  SpinChains sampler(world, weights, samples_per_chain);

  talweg::Optimizer optimizer(Space(), MPI_COMM_WORLD,
                              talweg::Options(sr_options).update(flags.text("options")));
  optimizer.add("weights", weights).jacobian(sampler.derivatives);
  optimizer.residuals(sampler.energies);
  optimizer.add_extra("spins", {sampler.spins.data(), {SpinChains::chains}});
  Journal journal(world, flags, optimizer, "energy,variance", 100);

  bool is_finished = optimizer.step_count() >= steps;
  for (bool goes_on = !is_finished; goes_on; goes_on = journal.go_on(is_finished)) {
    sampler.sample(talweg::derive_seed({seed, optimizer.step_count()}, "train"));
    const talweg::StepReport report = optimizer.step();
    is_finished = report.step == steps || report.skipped;
    if (report.step % 10 == 0) journal.record({report.objective, report.variance});
    if (report.step % 100 == 0) {
      world.print("step %6lld   energy %.5f   variance %.2e\n", static_cast<long long>(report.step),
                  report.objective, report.variance);
    }
  }
  // An interrupted job may have little time left.
  const Estimate energy = measure_energy(sampler, seed, is_finished ? rounds : 1);
  const double exact = -2 / std::sin(std::acos(-1.0) / static_cast<double>(2 * sites));
  world.print("status=%s ranks=%d steps=%lld seconds=%.2f exact=%.6f error_bar=%.1e energy=%.6f\n",
              journal.status(), world.size, static_cast<long long>(optimizer.step_count()),
              journal.seconds(), exact, energy.error, energy.mean);
}

}  // namespace example

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      {"Finds the ground state of a critical Ising ring with a restricted Boltzmann machine.",
       example::with_journal_flags(
           {{"sites", "N", "20", "the spins in the ring"},
            {"filters", "N", "4", "the hidden units for each site"},
            {"steps", "N", "1000", "in all, with any before a resume"},
            {"rounds", "N", "200", "of 2,048 samples each, to measure the final energy"}})},
      example::find_ground_state);
}
