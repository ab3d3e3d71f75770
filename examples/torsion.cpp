// The elastic-plastic torsion problem of the COPS collection. With v = 0 on the unit square's
// boundary, minimise ½·Σ_edges (v_a − v_b)² − 5h²·Σv, where |v| is at most the distance to the
// boundary.

#include <optional>

#include "common/grid.hpp"
#include "common/world.hpp"

namespace example {

KOKKOS_INLINE_FUNCTION double stress(const Field& v, std::int64_t i, std::int64_t j) {
  return 4 * v(i, j) - v(i - 1, j) - v(i + 1, j) - v(i, j - 1) - v(i, j + 1);
}

double objective_and_gradient(const Grid& grid, const Field& v, const Field& gradient) {
  const double load = 5 * grid.block().spacing() * grid.block().spacing();
  grid.exchange(v);
  return grid.sum(
      "torsion", KOKKOS_LAMBDA(std::int64_t i, std::int64_t j) {
        const double own = stress(v, i, j);
        gradient(i, j) = own - load;
        return v(i, j) * (own / 2 - load);
      });
}

/// The Hessian is the five-point Laplacian. `ghosted` is scratch.
void multiply_by_hessian(const Grid& grid, const talweg::ProductArrays& arrays,
                         const Field& ghosted, const Field& product) {
  talweg::copy(Space(), grid.owned(ghosted), arrays.direction);
  grid.exchange(ghosted);
  grid.for_nodes(
      "hessian",
      KOKKOS_LAMBDA(std::int64_t i, std::int64_t j) { product(i, j) = stress(ghosted, i, j); });
  talweg::copy(Space(), arrays.product, grid.owned(product));
}

void solve(const World& world, const CommandLine& flags) {
  const std::int64_t stop_after = flags.integer("stop-after", 0, 1'000'000'000);
  const Grid grid(MPI_COMM_WORLD, flags.integer("n", 1, 1 << 20));
  const Block block = grid.block();
  const Field v = grid.field("v");
  const Field gradient = grid.field("gradient");
  const Field lower = grid.field("lower");
  const Field upper = grid.field("upper");
  grid.for_nodes(
      "bounds", KOKKOS_LAMBDA(std::int64_t i, std::int64_t j) {
        const auto row = static_cast<double>(block.first_row + i);
        const auto column = static_cast<double>(block.first_column + j);
        upper(i, j) = block.spacing() *
                      fmin(fmin(row, column), static_cast<double>(block.n + 1) - fmax(row, column));
        lower(i, j) = -upper(i, j);
      });

  talweg::Optimizer optimizer(
      Space(), MPI_COMM_WORLD,
      talweg::Options("objective_tolerance=0")
          .set("method", flags.text("method"))
          .set("gradient_tolerance", 1e-5 * block.spacing() * block.spacing())
          .update(flags.text("options")));
  optimizer.add("v", grid.owned(v), grid.owned(gradient), grid.box())
      .bounds(grid.owned(lower), grid.owned(upper));

  std::optional<talweg::Checkpoints> checkpoints;
  if (!flags.text("checkpoint").empty()) {
    checkpoints.emplace(flags.text("checkpoint"), "every=100 signals=both");
    const talweg::ResumeReport resumed = checkpoints->resume(optimizer);
    if (resumed) world.print("resumed from %s\n", resumed.path.c_str());
  }

  // Answering requests, in place of giving a function, lets a checkpoint fall between two products.
  const Field direction = grid.field("direction");
  const Field product = grid.field("product");
  talweg::StepReport report;
  for (bool stop = false; !stop;) {
    if (optimizer.request() == talweg::Request::product) {
      multiply_by_hessian(grid, optimizer.request_arrays().at("v"), direction, product);
      report = optimizer.step();
    } else {
      report = optimizer.step(objective_and_gradient(grid, v, gradient));
    }
    if (report.step % 25 == 0) {
      world.print("step %5lld   objective %.10f   projected gradient %.2e\n",
                  static_cast<long long>(report.step), report.best_objective,
                  report.projected_gradient);
    }
    stop = !report.running() || (stop_after > 0 && report.step >= stop_after);
    if (checkpoints && stop) checkpoints->save(optimizer);
    if (checkpoints && !stop) stop = checkpoints->update(optimizer).should_stop();
  }
  world.note_fallback(optimizer);
  const bool converged = report.status == talweg::Status::converged;
  world.print(
      "status=%s ending=%s ranks=%d objective=%.10f evaluations=%lld iterations=%lld "
      "products=%lld\n",
      report.running() ? "interrupted"
      : converged      ? "converged"
                       : "stopped",
      talweg::name_of(report.ending), world.size, report.best_objective,
      static_cast<long long>(report.evaluations), static_cast<long long>(report.iterations),
      static_cast<long long>(report.products));
}

}  // namespace example

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      {"Solves the elastic-plastic torsion problem with bounded L-BFGS or Newton.",
       {{"n", "N", "50", "interior nodes along a side"},
        {"method", "NAME", "lbfgs", "lbfgs or newton"},
        {"options", "TEXT", "", "key=value words for the optimizer"},
        {"checkpoint", "DIR", "", "save there, also on SIGUSR1 or SIGTERM, and resume from there"},
        {"stop-after", "N", "0",
         "end after so many evaluations and products, counting any before a resume; 0 is never"}}},
      example::solve);
}
