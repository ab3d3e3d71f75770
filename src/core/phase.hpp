#pragma once

namespace talweg::detail {

/// Marks a Kokkos Tools profiling region, such as "talweg::step", from its construction to its
/// destruction.
class Phase {
 public:
  enum Name { step, plan, reduce, guard, prepare, solve, apply, publish, record, save, load };

  explicit Phase(Name name);
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;
  ~Phase();
};

/// Runs `work` inside the profiling region `name`, and returns its result.
template <class Work>
auto in_phase(Phase::Name name, const Work& work) {
  const Phase phase(name);
  return work();
}

}  // namespace talweg::detail
