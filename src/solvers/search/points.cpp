#include "solvers/search/points.hpp"

#include "core/hash.hpp"
#include "solvers/search/passes.hpp"

namespace talweg::detail {
namespace {

struct MoveAlong {
  int from;
  double step;
  bool only_hashes;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const Boxed<Entries> at(entries, from);
    const auto d = entries.read(step == 0 ? from : int{Vector::direction});
    const auto x = entries.rounded([&](int i) {
      const double longest = entries.longest_move(at.x[i]);
      return clamp(at.x[i] + clamp(step * d[i], -longest, longest), at.lower[i], at.upper[i]);
    });
    if (!only_hashes) return entries.write(Vector::evaluated, x);
    // Whole numbers this small add up exactly, in any order.
    entries.add(0, [&](int i) {
      return square(
          static_cast<double>(1 + (mix(reinterpret_bits<std::uint64_t>(x[i] + 0.0)) >> 46U)));
    });
  }
};

struct AimProbe {
  enum Sum { count, small_count, far_count, slope, sums };

  ProbeLine::Entries which;
  double balanced_share, least_slope;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    using Which = ProbeLine::Entries;
    const Boxed<Entries> at(entries, Vector::accepted);
    const Lagrangian<Entries> here(entries, 0);
    const Lagrangian<Entries> there(
        entries, 0, which == Which::unsettled || which == Which::sized || which == Which::idle);
    const auto shown = entries.read(Vector::sizes);
    const auto size = entry_sizes(entries, at, [&](int i) { return shown[i]; });
    const auto last_line = entries.read(Vector::direction);
    const auto last_probe = entries.read(Vector::evaluated);
    const auto is_small = [&](int i) { return threshold::clearly * fabs(at.x[i]) < size[i]; };
    // A bound that holds an entry by next to nothing may hold it on a summit.
    const auto gradient = entries.map([&](int i) {
      const double r = here.gradient[i];
      return fabs(r) * size[i] <= least_slope ? at.unless_blocked(i, -r, r) : r;
    });
    const auto d = entries.rounded([&](int i) {
      const double r = gradient[i];
      const double roomier = at.room(i, 1) >= at.room(i, -1) ? 1 : -1;
      const double heading = r == 0 ? roomier : -sign(r);
      const double length =
          at_most(r == 0 ? at_least(size[i], threshold::least_size * shown[i]) : size[i],
                  entries.longest_move(at.x[i]) / threshold::longest_probe);
      if (which == Which::all) {  // a bound on the way would put a kink into the table
        const double side = at.room(i, heading) < length ? roomier : heading;
        return side * at_most(length, at.room(i, side) / threshold::longest_probe);
      }
      if (which == Which::wide) return roomier * (at.width(i) < no_bound ? at.width(i) : shown[i]);
      if (which == Which::outward) return at.room(i, at.x[i]) > fabs(at.x[i]) ? at.x[i] : 0;
      if (which == Which::unbalanced) {
        const bool is_balanced = fabs(r) <= balanced_share * here.pull[i] && here.pull[i] > 0;
        return is_balanced ? 0 : at.unless_blocked(i, heading, heading * length);
      }
      const double change = there.gradient[i] - here.gradient[i];
      const bool is_unsettled =
          r == 0 ? change * last_line[i] <= 0 : which != Which::idle && fabs(change) < fabs(r);
      const bool has_room = last_probe[i] > at.lower[i] && last_probe[i] < at.upper[i];
      const bool is_kept = is_unsettled || (which == Which::sized && !is_small(i));
      return is_kept && has_room ? last_line[i] : 0;
    });
    entries.write(Vector::direction, d);
    entries.add(count, [&](int i) { return d[i] == 0 ? 0.0 : 1.0; });
    entries.add(small_count, [&](int i) { return d[i] != 0 && is_small(i) ? 1.0 : 0.0; });
    const double far = entries.facts.typical / threshold::least_travel;
    entries.add(far_count, [&](int i) {
      return d[i] != 0 && which != Which::unbalanced && here.gradient[i] == 0 &&
                     there.gradient[i] == 0 && here.pull[i] == 0 && fabs(at.x[i]) > far &&
                     !entries.has_scale()
                 ? 1.0
                 : 0.0;
    });
    entries.add(slope, [&](int i) { return here.gradient[i] * d[i]; });
    entries.keep_largest(
        0, [&](int i) { return d[i] == 0 ? 0 : entries.precision() * at.x[i] / size[i]; });
  }
};

}  // namespace

void move_along(Vectors& vectors, double step) {
  static const std::string label = "talweg::search::move";
  vectors.run(label, MoveAlong{Vector::accepted, step, false});
}

double hash_of_move(Vectors& vectors, double step) {
  static const std::string label = "talweg::search::hash";
  vectors.run(label, MoveAlong{Vector::accepted, step, true}, 1);
  return vectors.sum(0);
}

void project(Vectors& vectors, int from) {
  static const std::string label = "talweg::search::project";
  vectors.run(label, MoveAlong{from, 0, false});
}

ProbeLine::Aim aim_probe(Vectors& vectors, ProbeLine::Entries which,
                         const std::vector<double>& multipliers, double balanced_share,
                         double least_slope) {
  static const std::string label = "talweg::search::aim_probe";
  std::copy(multipliers.begin(), multipliers.end(), vectors.numbers());
  vectors.run(label, AimProbe{which, balanced_share, least_slope}, AimProbe::sums, 1);
  return {vectors.sum(AimProbe::count) > 0, vectors.sum(AimProbe::small_count) > 0,
          vectors.sum(AimProbe::far_count) > 0, vectors.sum(AimProbe::slope),
          threshold::idle_step * vectors.largest(0)};
}

}  // namespace talweg::detail
