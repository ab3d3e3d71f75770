// Times a step of each element-wise method, and a bare loop over the same bytes.
// elementwise.py runs this beside PyTorch.

#include <malloc.h>

#include <functional>
#include <memory>
#include <numeric>

#include "bare_loop.hpp"
#include "methods/method.hpp"
#include "timing.hpp"

namespace perf {
namespace {

template <int States>
std::function<void()> bare_loop_with(std::int64_t size, bool measure) {
  return [loop = std::make_shared<BareLoop<States>>(size), measure] { loop->run(measure); };
}

std::function<void()> bare_loop(const std::string& method, std::int64_t size) {
  const std::size_t states = talweg::functional::state_names("method=" + method).size();
  const bool measure = method == "lars" || method == "lamb";
  const std::array makers{bare_loop_with<0>, bare_loop_with<1>, bare_loop_with<2>};
  return makers.at(states)(size, measure);
}

double heap_bytes() {
#if defined(__GLIBC__) && __GLIBC_PREREQ(2, 33)
  const auto heap = mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd);
#else
  return talweg::StepReport::unknown;
#endif
}

void compare(benchmark::State& state, const std::string& method,
             const std::vector<std::int64_t>& sizes) {
  const std::int64_t size = std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
  const std::int64_t calls = std::max<std::int64_t>(1, (std::int64_t{1} << 25) / size);
  std::vector<std::pair<Array, Array>> arrays;
  arrays.reserve(sizes.size());
  for (const std::int64_t count : sizes) arrays.emplace_back(filled(count), filled(count));

  const double heap_before = heap_bytes();
  talweg::Optimizer optimizer(Space(), "method=" + method);
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    optimizer.add("p" + std::to_string(i), arrays[i].first, arrays[i].second);
  }
  optimizer.step();
  state.counters["state_bytes"] = static_cast<double>(optimizer.state_bytes());
  state.counters["heap_bytes"] = heap_bytes() - heap_before;

  const auto step = [&] { optimizer.step(); };
  std::vector<Contender> contenders{
      {"talweg", step, [&] { optimizer.set("nonfinite", "ignore"); }},
      {"guarded", step, [&] { optimizer.set("nonfinite", "error"); }}};
  if (std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace>)
    contenders.push_back({"bare", bare_loop(method, size)});
  race(state, calls, contenders);
}

}  // namespace
}  // namespace perf

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const Kokkos::ScopeGuard kokkos(argc, argv);
  for (const auto& [workload, sizes] : perf::workloads()) {
    for (const talweg::detail::Method& one : talweg::detail::elementwise_methods()) {
      const std::string method(one.name);
      perf::enter(workload + "/" + method, perf::compare, method, sizes);
    }
  }
  benchmark::RunSpecifiedBenchmarks();
}
