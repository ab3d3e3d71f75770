// Counts what a steady step asks of a device: kernel launches, waits and copies. On a host back end
// it takes the GPU code paths, and so needs no GPU. The vendors' libraries make launches of their
// own, which are not counted.

#include <cstdlib>
#include <iostream>

#include "cases.hpp"
#include "core/executor.hpp"

namespace perf {
namespace {

using talweg::detail::DeviceCounts;

void print(const std::string& name, const DeviceCounts& counts) {
  std::cout << "case=" << name << " launches=" << counts.launches << " waits=" << counts.waits
            << " copies=" << counts.copies << " bytes_down=" << counts.bytes_down << '\n';
}

/// Counts the step that follows `before` others.
void count(const std::string& name, const std::string& options, const Shapes& shapes, int before) {
  Case run(options, shapes);
  for (int step = 0; step < before; ++step) {
    run.step();
    run.draw_gradients();
  }
  print(name, DeviceCounts::of([&] { run.step(); }));
}

void count_all() {
  const Shapes layers(4, {48, 48});
  count("adamw_unguarded", "method=adamw nonfinite=ignore", layers, 2);
  count("adamw", "method=adamw", layers, 2);
  for (const std::string method : {"lamb", "shampoo", "soap", "muon", "kfac"})
    count(method, "method=" + method, layers, 12);
  Search search(1 << 17);
  for (bool is_iteration = false; !is_iteration;) {
    const double objective = search.evaluate();
    const auto counts = DeviceCounts::of([&] { is_iteration = search.step(objective).accepted; });
    if (is_iteration) print("lbfgs", counts);
  }
  count("shampoo_refresh", "method=shampoo", layers, 19);
  count("shampoo_newton_refresh", "method=shampoo root_method=coupled_newton", layers, 19);
  count("soap_qr_refresh", "method=soap basis=qr", layers, 19);
  count("kfac_refresh", "method=kfac", layers, 15);
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  setenv("TALWEG_TEST_DEVICE", "1", 1);
  const Kokkos::ScopeGuard kokkos(argc, argv);
  perf::count_all();
}
