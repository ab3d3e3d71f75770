// Times a step of each family of methods on the default execution space, which may be a GPU, and a
// plain copy that shows its bandwidth. families.py runs this beside PyTorch.

#include "cases.hpp"
#include "timing.hpp"

namespace perf {
namespace {

/// A round has this many steps, so that it has its share of refreshes.
constexpr int period = 10;

void time_copy(benchmark::State& state) {
  const Array from = filled(workloads().at("large").front());
  const Array to = filled(workloads().at("large").front());
  race(state, period, {{"seconds", [&] { Kokkos::deep_copy(Space(), to, from); }}});
}

void time_elementwise(benchmark::State& state, const std::string& options,
                      const std::vector<std::int64_t>& sizes) {
  Shapes shapes;
  for (const std::int64_t size : sizes) shapes.push_back({size});
  Case run(options, shapes);
  run.step();
  race(state, period, {{"seconds", [&] { run.step(); }}});
}

void time_matrices(benchmark::State& state, const std::string& options, const Shapes& shapes) {
  Case run(options, shapes);
  const auto round = [&] {
    double seconds = 0;
    for (int step = 0; step < period; ++step) {
      run.draw_gradients();
      seconds += seconds_of([&] { run.step(); });
    }
    return Measures{{"seconds", seconds / period}};
  };
  round();
  record(state, round);
}

void time_lbfgs(benchmark::State& state) {
  Search search(1 << 22);
  record(state, [&] {
    double seconds = 0;
    for (bool is_done = false; !is_done;) {
      const double objective = search.evaluate();
      seconds += seconds_of([&] { is_done = search.step(objective).accepted; });
    }
    return Measures{{"seconds", seconds}};
  });
}

/// A prediction if there are no options, and otherwise a whole training step.
void time_network(benchmark::State& state, const std::string& options, std::int64_t points) {
  talweg::Network net(Space(), {6, 64, 64, 1});
  talweg::Optimizer opt(Space(), options);
  opt.add_network("net", net);
  const Array features = filled(6 * points);
  const Array values = filled(points);
  const talweg::Tensor inputs(features.data(), {points, 6}, talweg::Tensor(features).memory);
  const auto work = [&] {
    if (options.empty()) return net.predict(inputs, values);
    opt.step(net.backpropagate(inputs, values));
  };
  work();
  race(state, period, {{"seconds", work}});
}

void enter_all() {
  enter("net/prediction", time_network, "", 1 << 20)->Iterations(3);
  enter("net/adam", time_network, "method=adam", 4096)->Iterations(5);
  enter("net/kfac", time_network, "method=kfac", 4096)->Iterations(5);
  enter("large/copy", time_copy)->Iterations(5);
  for (const auto& [workload, sizes] : workloads()) {
    enter(workload + "/adamw", time_elementwise, "method=adamw", sizes)->Iterations(5);
    enter(workload + "/adamw_unguarded", time_elementwise, "method=adamw nonfinite=ignore", sizes)
        ->Iterations(5);
    enter(workload + "/adadelta", time_elementwise, "method=adadelta", sizes)->Iterations(5);
  }
  const std::map<std::string, std::string> matrix_methods{
      {"shampoo", "method=shampoo"},
      {"shampoo_newton", "method=shampoo root_method=coupled_newton"},
      {"shampoo_tf32", "method=shampoo product_precision=tf32"},
      {"soap", "method=soap basis=qr"},
      {"muon_halley", "method=muon halley_steps=1"},
      {"muon_products", "method=muon ns_steps=5"},
      {"muon_bf16", "method=muon product_precision=bf16"},
      {"kfac", "method=kfac burn_in_steps=0"}};
  for (const auto& [name, options] : matrix_methods) {
    enter("64x128/" + name, time_matrices, options, Shapes(64, {128, 128}))->Iterations(3);
    enter("2x1024/" + name, time_matrices, options, Shapes(2, {1024, 1024}))->Iterations(3);
  }
  enter("field/lbfgs", time_lbfgs)->Iterations(11);
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const Kokkos::ScopeGuard kokkos(argc, argv);
  perf::enter_all();
  benchmark::RunSpecifiedBenchmarks();
}
