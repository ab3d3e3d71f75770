#include "constrained/probe.hpp"

#include "constrained/passes.hpp"

namespace talweg::detail {
namespace {

struct MoveLaggards {
  double reach, share;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, Plane::accepted);
    const Lagrangian<Entries> lagrangian(entries, 0);
    const auto steepest = entries.read(Plane::steepest);
    const auto magnitude = magnitudes(entries, at, entries.read(Plane::sizes));
    entries.write(Plane::evaluated, entries.map([&](int i) {
      const double r = lagrangian.gradient[i];
      const bool lags =
          steepest[i] > 0 && fabs(r) > share * at_least(steepest[i], lagrangian.pull[i]);
      const double move = lags ? at_most(reach * magnitude[i], entries.longest_move(at.x[i])) : 0;
      const double moved = at.x[i] - sign(r) * move;
      return clamp(moved, at.lower[i], at.upper[i]) == moved ? moved : at.x[i];
    }));
    const auto placed = entries.read(Plane::evaluated);
    entries.add(0, [&](int i) { return placed[i] == at.x[i] ? 0.0 : 1.0; });
  }
};

}  // namespace

bool place_probe(Planes& planes, const std::vector<double>& multipliers, double reach,
                 double share) {
  static const std::string label = "talweg::constrained::probe";
  std::copy(multipliers.begin(), multipliers.end(), planes.numbers());
  planes.run(label, MoveLaggards{reach, share}, 1);
  return planes.sum(0) > 0;
}

}  // namespace talweg::detail
