// While an ensemble of Lorenz systems runs, a network learns to take 100 of its steps at once.
#include <cstdio>
#include <talweg/talweg.hpp>

using States = Kokkos::View<double* [3]>;

void simulate(const States& from, const States& to) {  // your solver goes here
  Kokkos::parallel_for(
      "lorenz", from.extent(0), KOKKOS_LAMBDA(int i) {
        double u[] = {from(i, 0), from(i, 1), from(i, 2)};
        for (int k = 0; k < 100; ++k) {
          u[0] += 1e-3 * 10 * (u[1] - u[0]);
          u[1] += 1e-3 * (u[0] * (28 - u[2]) - u[1]);
          u[2] += 1e-3 * (u[0] * u[1] - 8 * u[2] / 3);
        }
        for (int j = 0; j < 3; ++j) to(i, j) = u[j];
      });
}

int main(int argc, char** argv) {
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Kokkos::DefaultExecutionSpace exec;
  States now("now", 512), next("next", 512);
  talweg::fill_random(exec, now, "distribution=normal stddev=10");

  talweg::Network net(exec, {3, 32, 32, 3});
  talweg::Optimizer opt(exec, argc > 1 ? argv[1] : "method=soap");
  opt.add_network("leap", net);
  for (int step = 0; step <= 5000; ++step) {
    simulate(now, next);
    if (step == 0) net.standardize(now, next);  // so that you can keep your units
    const double loss = net.backpropagate(now, next);
    opt.step(loss);  // updates the weights in place
    if (step % 1000 == 0) std::printf("step=%d loss=%.2e\n", step, loss);
    std::swap(now, next);
  }
}
