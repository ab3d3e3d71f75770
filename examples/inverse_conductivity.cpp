// Recovers a conductivity field from noisy temperatures, measured for several heat sources. The
// ranks form groups. Each group decomposes the whole grid, and solves for its share of the sources.

#include <cmath>
#include <limits>
#include <vector>

#include "common/field_file.hpp"
#include "common/heat.hpp"
#include "common/training.hpp"

namespace example {

using Index = std::int64_t;

constexpr double noise_share = 0.005;  // of the temperatures' RMS
constexpr double smoothing = 3e-6;

KOKKOS_INLINE_FUNCTION double bump(double dx, double dy, double width) {
  return exp(-(dx * dx + dy * dy) / (width * width));
}

/// A conducting inclusion and an insulating one.
Field true_conductivity(const Grid& grid) {
  const Block at = grid.block();
  Field k = grid.field("truth");
  grid.for_nodes(
      "truth", KOKKOS_LAMBDA(Index i, Index j) {
        k(i, j) = 1 + fmin(1.0, 2 * bump(at.x(j) - 0.35, at.y(i) - 0.6, 0.14)) -
                  fmin(0.5, bump(at.x(j) - 0.68, at.y(i) - 0.35, 0.13));
      });
  grid.exchange(k);
  return k;
}

double squared_norm(const Grid& grid, const Field& f) {
  return grid.sum(
      "squared_norm", KOKKOS_LAMBDA(Index i, Index j) { return f(i, j) * f(i, j); });
}

double rms_difference(const Grid& grid, const Field& a, const Field& b) {
  const double squares = grid.sum(
      "difference",
      KOKKOS_LAMBDA(Index i, Index j) { return (a(i, j) - b(i, j)) * (a(i, j) - b(i, j)); });
  return std::sqrt(squares) / static_cast<double>(grid.block().n);
}

struct Shot {
  Field source, measured;
  Field temperature;  ///< from the last evaluation
  double weight;      ///< makes its misfit relative
};

/// The sources stand in a ring. The noise depends only on the seed, the shot and the node.
Shot measure(const Grid& grid, const Field& truth, Index number, Index count, std::int32_t seed) {
  const Block at = grid.block();
  const double angle =
      2 * std::acos(-1.0) * static_cast<double>(number) / static_cast<double>(count);
  const Field source = grid.field("source");
  const Field t = grid.field("measured");
  const Field noise = grid.field("noise");
  grid.for_nodes(
      "source", KOKKOS_LAMBDA(Index i, Index j) {
        source(i, j) =
            bump(at.x(j) - 0.5 - 0.35 * cos(angle), at.y(i) - 0.5 - 0.35 * sin(angle), 0.08);
      });
  HeatSolver(grid).solve(truth, source, t);
  const double size = squared_norm(grid, t);
  const double deviation = noise_share * std::sqrt(size) / static_cast<double>(at.n);
  talweg::fill_random(Space(), grid.owned(noise), {seed, number}, "distribution=normal",
                      grid.box());
  grid.for_nodes(
      "add_noise", KOKKOS_LAMBDA(Index i, Index j) { t(i, j) += deviation * noise(i, j); });
  return {source, t, grid.field("temperature"), 1 / (size * static_cast<double>(count))};
}

/// ½·weight·Σ_edges (k_a − k_b)². It starts the gradient.
double roughness(const Grid& grid, double weight, const Field& k, const Field& gradient) {
  const Block block = grid.block();
  return grid.sum(
      "roughness", KOKKOS_LAMBDA(Index i, Index j) {
        gradient(i, j) = weight * around(i, j, [&](Index a, Index b) {
                           return block.on_boundary(a, b) ? 0 : k(i, j) - k(a, b);
                         });
        return k(i, j) * gradient(i, j) / 2;
      });
}

/// Each shot takes a forward solve and an adjoint one. NaN tells Talweg that a solve has failed.
double add_misfits(const Grid& grid, const std::vector<Shot>& shots, const Field& k,
                   const Field& gradient) {
  const HeatSolver solver(grid);
  const Field load = grid.field("adjoint_load");
  const Field adjoint = grid.field("adjoint");
  double total = 0;
  for (const Shot& shot : shots) {
    const Field t = shot.temperature;
    const bool solved = solver.solve(k, shot.source, t);
    total += grid.sum(
        "misfit", KOKKOS_LAMBDA(Index i, Index j) {
          const double difference = t(i, j) - shot.measured(i, j);
          load(i, j) = shot.weight * difference;
          return load(i, j) * difference / 2;
        });
    if (!solved || !solver.solve(k, load, adjoint)) return std::numeric_limits<double>::quiet_NaN();
    solver.subtract_sensitivity(t, adjoint, gradient);
  }
  return total;
}

/// Adds the misfits' Gauss-Newton matrix times dk. Each shot takes a solve for the change of its
/// temperature, and a second adjoint one, with that change in place of the misfit.
void add_gauss_newton_product(const Grid& grid, const std::vector<Shot>& shots, const Field& k,
                              const Field& dk, const Field& product) {
  const HeatSolver solver(grid);
  const Field load = grid.field("load");
  const Field change = grid.field("change");
  const Field adjoint = grid.field("adjoint");
  for (const Shot& shot : shots) {
    solver.linearized_load(dk, shot.temperature, load);
    const bool solved = solver.solve(k, load, change);
    const double weight = shot.weight;
    grid.for_nodes(
        "adjoint_load", KOKKOS_LAMBDA(Index i, Index j) { load(i, j) = weight * change(i, j); });
    if (!solved || !solver.solve(k, load, adjoint))
      return Kokkos::deep_copy(product, std::numeric_limits<double>::quiet_NaN());
    solver.subtract_sensitivity(shot.temperature, adjoint, product);
  }
}

/// A communicator of the ranks that give the same colour.
struct Split {
  explicit Split(int colour) { MPI_Comm_split(MPI_COMM_WORLD, colour, 0, &comm); }
  Split(const Split&) = delete;
  Split& operator=(const Split&) = delete;
  ~Split() { MPI_Comm_free(&comm); }
  MPI_Comm comm = MPI_COMM_NULL;
};

void invert(const World& world, const CommandLine& flags) {
  const Index sources = flags.integer("sources", 1, 10000);
  int groups = static_cast<int>(flags.integer("groups", 0, world.size));
  if (groups == 0) groups = 2 - world.size % 2;
  if (world.size % groups != 0)
    throw std::invalid_argument("--groups must divide the number of ranks");
  const int group_size = world.size / groups;
  const int group = world.rank / group_size;
  const Split domain(group);
  const Split ensemble(world.rank % group_size);

  const Grid grid(domain.comm, flags.integer("n", 4, 1 << 16));
  const Field truth = true_conductivity(grid);
  std::vector<Shot> shots;
  for (Index number = group; number < sources; number += groups)
    shots.push_back(measure(grid, truth, number, sources, chosen_seed(flags)));

  const Field k = grid.field("conductivity");
  const Field gradient = grid.field("gradient");
  Kokkos::deep_copy(k, 1);
  const auto evaluate = [&] {
    grid.exchange(k);
    const double penalty = roughness(grid, group == 0 ? smoothing : 0, k, gradient);
    return penalty + add_misfits(grid, shots, k, gradient);
  };

  talweg::Optimizer optimizer(Space(), MPI_COMM_WORLD, ensemble.comm,
                              talweg::Options("gradient_reduction=sum gradient_share=1e-4")
                                  .set("method", flags.text("method"))
                                  .update(flags.text("options")));
  optimizer.add("conductivity", grid.owned(k), grid.owned(gradient), grid.box()).bounds(0.5, 2.0);
  // Talweg asks for products only where it has just evaluated, so the temperatures are current.
  const Field direction = grid.field("direction");
  const Field product = grid.field("product");
  optimizer.curvature_product([&](const std::map<std::string, talweg::ProductArrays>& arrays) {
    talweg::copy(Space(), grid.owned(direction), arrays.at("conductivity").direction);
    grid.exchange(direction);
    roughness(grid, group == 0 ? smoothing : 0, direction, product);
    add_gauss_newton_product(grid, shots, k, direction, product);
    talweg::copy(Space(), arrays.at("conductivity").product, grid.owned(product));
  });
  Journal journal(world, flags, optimizer, "objective,rms_error", 10);
  if (optimizer.step_count() == 0) {
    evaluate();
    world.print("%s", optimizer.taylor_test(evaluate, "halvings=3").text().c_str());
  }

  talweg::StepReport report;
  do {
    report = optimizer.step(evaluate());
    const double error = rms_difference(grid, k, truth);
    journal.record({report.best_objective, error});
    if (report.step % 10 == 0)
      world.print("evaluation %4lld   objective %.4e   error %.4f\n",
                  static_cast<long long>(report.step), report.best_objective, error);
  } while (journal.go_on(!report.running()));

  optimizer.restore_best();
  const Block& at = grid.block();
  write_fields(world, group_size,
               {{at.n, at.n}, {at.first_row, at.first_column}, at.spacing(), at.spacing()},
               flags.text("output"), {{"truth", truth}, {"result", k}});
  world.print(
      "status=%s ending=%s ranks=%d groups=%d evaluations=%lld iterations=%lld products=%lld "
      "seconds=%.2f objective=%.10e "
      "rms_error=%.6f\n",
      journal.status(), talweg::name_of(report.ending), world.size, groups,
      static_cast<long long>(report.step), static_cast<long long>(report.iterations),
      static_cast<long long>(report.products), journal.seconds(), report.best_objective,
      rms_difference(grid, k, truth));
}

}  // namespace example

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      {"Recovers a bounded conductivity field from noisy temperatures, with an adjoint.",
       example::with_journal_flags(
           {{"n", "N", "48", "interior nodes along a side"},
            {"method", "NAME", "lbfgs", "lbfgs, or newton with Gauss-Newton products"},
            {"sources", "N", "8", "heat sources, each with its own measurement"},
            {"groups", "N", "0", "of ranks, to share the sources; 0 takes two if it can"},
            {"output", "STEM", "conductivity", "writes STEM.h5 and STEM.xdmf"}})},
      example::invert);
}
