#pragma once

namespace talweg::detail {

/// A region in the profiles of Kokkos Tools, named "talweg::step" and so on, for as long as it
/// lives.
class Phase {
 public:
  enum Name { step, plan, reduce, guard, prepare, apply, publish, record, save, load };

  explicit Phase(Name name);
  Phase(const Phase&) = delete;
  Phase& operator=(const Phase&) = delete;
  ~Phase();
};

/// Runs `work` as a phase.
template <class Work>
auto in_phase(Phase::Name name, const Work& work) {
  const Phase phase(name);
  return work();
}

}  // namespace talweg::detail
