// Prints the seconds of a task of task.h through the C++ API: OPTIONS KIND COUNT SIZE

#include <functional>
#include <iostream>
#include <string>

#include <talweg/talweg.hpp>

#include "task.h"

namespace {

using Host = Kokkos::DefaultHostExecutionSpace;

struct Case {
  std::string options, kind;
  std::int64_t count, size;
};

template <class T = double>
talweg::Tensor array(const char* name, const talweg::Shape& shape, std::int64_t offset = 0) {
  return {static_cast<T*>(task_array(name)) + offset, shape};
}

double seconds_of(const std::function<void()>& work, int calls) {
  static const std::function<void()>* current = nullptr;
  current = &work;
  return task_seconds([] { (*current)(); }, calls);
}

void add_rows(talweg::Optimizer& opt, const Case& run) {
  opt.add("x", array("x", {run.size})).jacobian(array("jacobian", {run.count, run.size}));
  opt.residuals(array("residuals", {run.count}));
}

void fit(const Case& run) {
  task_restart();
  talweg::Optimizer opt(Host(), run.options);
  add_rows(opt, run);
  for (bool running = true; running; running = opt.step().running()) {
    task_residuals();
    if (opt.wants_derivatives()) task_jacobian();
  }
}

void minimize(const Case& run) {
  task_restart();
  talweg::Optimizer opt(Host(), run.options);
  opt.add("x", array("x", {run.size}), array("gradient", {run.size})).bounds(0, 1);
  if (run.kind == "curved") {
    opt.curvature_product([](const std::map<std::string, talweg::ProductArrays>& arrays) {
      task_multiply(static_cast<const double*>(arrays.at("x").direction.data),
                    static_cast<double*>(arrays.at("x").product.data));
    });
  }
  const bool is_limited = run.kind == "limited";
  if (is_limited)
    opt.add_constraint("limit", -HUGE_VAL, 0).gradient("x", array("limit_gradient", {run.size}));
  for (bool running = true; running; running = opt.step(task_objective()).running()) {
    if (is_limited) opt.constraint("limit").value(task_limit());
  }
}

double time_steps(const Case& run) {
  talweg::Optimizer opt(Host(), run.options);
  if (run.kind == "network") {
    talweg::Network net(Host(), {TASK_FEATURES, run.size, run.size, 1});
    opt.add_network("net", net);
    const talweg::Tensor inputs = array<float>("inputs", {run.count, TASK_FEATURES});
    const talweg::Tensor targets = array<float>("targets", {run.count});
    return seconds_of([&] { opt.step(net.backpropagate(inputs, targets)); }, TASK_PERIOD);
  }
  if (run.kind == "samples") add_rows(opt, run);
  for (std::int64_t k = 0; k < run.count && run.kind == "tensors"; ++k) {
    const std::int64_t offset = k * run.size * run.size;
    opt.add(std::to_string(k), array<float>("values", {run.size, run.size}, offset),
            array<float>("slopes", {run.size, run.size}, offset));
  }
  return seconds_of([&] { opt.step(); }, TASK_PERIOD);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  const Kokkos::ScopeGuard kokkos(argc, argv);
  const Case run{argv[1], argv[2], std::stoll(argv[3]), std::stoll(argv[4])};
  task_open(run.kind.c_str(), run.count, run.size);
  const bool takes_steps = run.kind == "tensors" || run.kind == "network" || run.kind == "samples";
  const auto whole_run = [&] { run.kind == "fit" ? fit(run) : minimize(run); };
  std::cout << (takes_steps ? time_steps(run) : seconds_of(whole_run, 1)) << "\n";
}
