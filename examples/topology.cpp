// Designs half of the MBB beam, by the SIMP model with a density filter. The stiffest case asks for
// the least compliance with half of the material. The lightest asks for the least material, with a
// limit on the compliance under each of three loads.

#include <cmath>
#include <limits>
#include <vector>

#include "common/beam.hpp"
#include "common/field_file.hpp"
#include "common/training.hpp"

namespace example {

using Index = Strip::Index;

constexpr double void_modulus = 1e-9;
constexpr double radius_share = 0.04;  // of nx
constexpr double unlimited = std::numeric_limits<double>::infinity();

/// Turns the design into densities and moduli, and takes derivatives back the same way.
class Material {
 public:
  explicit Material(const Strip& strip)
      : design(strip.cell_field("design")),
        density(strip.cell_field("density")),
        moduli(strip.cell_field("moduli")),
        by_modulus(strip.cell_field("by_modulus")),
        strip_(strip),
        weights_(strip.cell_field("weights")),
        work_(strip.cell_field("work")) {
    Kokkos::deep_copy(work_, 1);
    blur(work_, weights_);
  }

  /// Returns the share of the grid that is filled.
  double update() const {
    const Matrix<double> rho = density;
    const Matrix<double> young = moduli;
    const Matrix<double> weights = weights_;
    blur(design, rho);
    const double volume = strip_.sum_cells(
        "moduli", KOKKOS_LAMBDA(Index i, Index j) {
          rho(i, j) /= weights(i, j);
          young(i, j) = void_modulus + (1 - void_modulus) * rho(i, j) * rho(i, j) * rho(i, j);
          return rho(i, j);
        });
    strip_.exchange(young, 1);
    return volume / static_cast<double>(strip_.nx * strip_.ny);
  }

  /// The gradient, by the design, of the function whose derivatives are in `by_modulus`.
  void chain_moduli(const Matrix<double>& gradient) const {
    const Matrix<double> rho = density;
    const Matrix<double> given = by_modulus;
    const Matrix<double> weights = weights_;
    const Matrix<double> work = work_;
    strip_.for_cells(
        "chain", KOKKOS_LAMBDA(Index i, Index j) {
          work(i, j) = 3 * (1 - void_modulus) * rho(i, j) * rho(i, j) * given(i, j) / weights(i, j);
        });
    blur(work, gradient);
  }

  /// The volume is linear in the design, with these coefficients.
  Matrix<double> volume_gradient() const {
    const Matrix<double> weights = weights_;
    const Matrix<double> work = work_;
    const auto cells = static_cast<double>(strip_.nx * strip_.ny);
    strip_.for_cells(
        "volume", KOKKOS_LAMBDA(Index i, Index j) { work(i, j) = 1 / (cells * weights(i, j)); });
    Matrix<double> gradient = strip_.cell_field("volume_gradient");
    blur(work, gradient);
    return gradient;
  }

  /// Adds up each cell's neighbours, with weights that fall linearly to 0 at the radius.
  void blur(const Matrix<double>& from, const Matrix<double>& to) const {
    const Strip strip = strip_;
    const double radius = fmax(1.0, radius_share * static_cast<double>(strip.nx));
    strip.exchange(from, strip.halo);
    strip.for_cells(
        "filter", KOKKOS_LAMBDA(Index i, Index j) {
          double sum = 0;
          for (Index a = -strip.halo; a <= strip.halo; ++a) {
            for (Index b = -strip.halo; b <= strip.halo; ++b) {
              const double weight = radius - sqrt(static_cast<double>(a * a + b * b));
              if (weight > 0 && strip.has_cell(i + a, j + b)) sum += weight * from(i + a, j + b);
            }
          }
          to(i, j) = sum;
        });
  }

  const Matrix<double> design, density, moduli, by_modulus;

 private:
  Strip strip_;
  Matrix<double> weights_, work_;
};

struct LoadCase {
  std::string name;
  Beam::Load load;
  Matrix<double> gradient;
};

void write_density(const World& world, const Strip& strip, const Matrix<double>& density,
                   const std::string& stem) {
  const Field picture("picture", strip.ny + 2, strip.count + 2);
  strip.for_cells(
      "transpose",
      KOKKOS_LAMBDA(Index i, Index j) { picture(j + 1, i - strip.halo + 1) = density(i, j); });
  write_fields(world, world.size, {{strip.ny, strip.nx}, {0, strip.first}, 0.5, 1}, stem,
               {{"density", picture}});
}

void design_beam(const World& world, const CommandLine& flags) {
  const bool is_lightest = flags.text("case") == "lightest";
  if (!is_lightest && flags.text("case") != "stiffest")
    throw std::invalid_argument("--case must be stiffest or lightest");
  const Index nx = flags.integer("nx", 3, 1 << 14);
  const Strip strip(
      world, nx, flags.integer("ny", 1, 1 << 14),
      std::max<Index>(1, std::lround(std::floor(radius_share * static_cast<double>(nx)))));
  const Beam beam(strip);
  const Material material(strip);
  std::vector<LoadCase> cases;
  for (Index k = 0; k < (is_lightest ? 3 : 1); ++k)
    cases.push_back(
        {"load" + std::to_string(k), beam.load_at(k * nx / 3), strip.cell_field("gradient")});
  const auto solve = [&](const LoadCase& one) {
    const double compliance = beam.compliance(material.moduli, one.load, material.by_modulus);
    material.chain_moduli(one.gradient);
    return compliance;
  };

  // Every rank passes the whole value of each function, and the gradients of its own cells.
  talweg::Optimizer optimizer(
      Space(), MPI_COMM_WORLD,
      talweg::Options().set("method", flags.text("method")).update(flags.text("options")));
  const Matrix<double> volume_gradient = material.volume_gradient();
  optimizer
      .add("design", strip.owned(material.design),
           strip.owned(is_lightest ? volume_gradient : cases[0].gradient), strip.box())
      .bounds(0, 1);
  Kokkos::deep_copy(material.design, is_lightest ? 1 : 0.5);
  if (is_lightest) {
    material.update();
    for (const LoadCase& one : cases)  // each may be twice that of the solid beam
      optimizer.add_constraint(one.name, -unlimited, 2 * solve(one))
          .gradient("design", strip.owned(one.gradient));
  } else {
    optimizer.add_constraint("volume", -unlimited, 0.5)
        .coefficients("design", strip.owned(volume_gradient));
  }

  Journal journal(world, flags, optimizer, "objective,violation,optimality", 10);
  talweg::StepReport report;
  do {
    const double volume = material.update();
    if (is_lightest) {
      for (const LoadCase& one : cases) optimizer.constraint(one.name).value(solve(one));
    }
    report = optimizer.step(is_lightest ? volume : solve(cases[0]));
    journal.record({report.best_objective, report.violation, report.optimality});
    if (report.step % 25 == 0)
      world.print("evaluation %4lld   objective %.6f   violation %.1e   optimality %.1e\n",
                  static_cast<long long>(report.step), report.best_objective, report.violation,
                  report.optimality);
  } while (journal.go_on(!report.running()));

  optimizer.restore_best();
  const double volume = material.update();
  write_density(world, strip, material.density, flags.text("output"));
  world.print("%s\n", report.text().c_str());
  for (const talweg::ConstraintReport& one : report.constraints)
    world.print("%-6s  value %.6f   multiplier %.4e\n", one.name.c_str(), one.value,
                one.multiplier);
  world.print(
      "status=%s ending=%s ranks=%d seconds=%.2f compliance=%.6f volume=%.6f evaluations=%lld\n",
      journal.status(), talweg::name_of(report.ending), world.size, journal.seconds(),
      is_lightest ? report.constraints["load0"].value : report.best_objective, volume,
      static_cast<long long>(report.evaluations));
}

}  // namespace example

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      {"Designs half of the MBB beam, under constraints.",
       example::with_journal_flags(
           {{"nx", "N", "60", "cells along the beam; the filter's radius is 4% of that"},
            {"ny", "N", "20", "cells across it"},
            {"case", "NAME", "stiffest",
             "stiffest for half the volume, or lightest for three loads"},
            {"method", "NAME", "mma", "mma or sqp"},
            {"output", "STEM", "topology", "writes STEM.h5 and STEM.xdmf"}})},
      example::design_beam);
}
