#pragma once

// The passes of ProjectedCg. An entry is free if p leaves it off its bounds. In a pass that
// `releases`, an entry on a bound is free too if the residual pulls it inward. In any other pass,
// such an entry is "waiting".

#include "solvers/search/projected_cg.hpp"
#include "solvers/vectors/entries.hpp"

namespace talweg::detail {

struct CgRegion {
  double radius;  ///< no entry of p exceeds this times its typical size
  bool releases;
};

/// How far the bounds and the trust region let each entry of p go.
template <class Entries>
struct CgRoom {
  Boxed<Entries> at;
  typename Entries::Column below, above, limit;
  double releases;

  /// The room is a little too wide, so that an entry that uses it up lands exactly on its bound.
  KOKKOS_FORCEINLINE_FUNCTION CgRoom(const Entries& entries, CgRegion region)
      : at(entries, Vector::accepted), releases(region.releases ? 1 : 0) {
    const double wider = 1 + 4 * entries.precision();
    const auto scale = entries.scale();
    below = entries.rounded([&](int i) { return -wider * at.room(i, -1); });
    above = entries.rounded([&](int i) { return wider * at.room(i, 1); });
    limit = entries.map([&](int i) {
      return at_most(region.radius * (scale[i] > 0 ? scale[i] : entries.facts.step_unit),
                     entries.facts.max_step);
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION double gap(int i, double p, double heading) const {
    const double down = p - below[i];
    const double up = above[i] - p;
    return heading < 0 ? down : up;
  }

  /// Returns `value` if the entry is free, and otherwise 0.
  KOKKOS_FORCEINLINE_FUNCTION double if_free(int i, double value, double p, double r) const {
    const double inward = gap(i, p, -r);
    const double nearest = at_most(p - below[i], above[i] - p);
    return (releases > 0 ? inward : nearest) <= 0 ? 0 : value;
  }
};

/// p ← p + step·d, and r follows. It sets the free and the scaled residual, and zeroes H·d on the
/// entries that are not free.
struct AdvanceCg {
  enum Sum { free_square, waiting_square, z_dot_product, sums };

  CgRegion region;
  bool is_relative;
  double step, product_factor;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const CgRoom<Entries> room(entries, region);
    const auto before = entries.read(CgVector::step);
    const auto residual = entries.read(CgVector::residual);
    // Without a step, these two may hold what a failed product has left.
    const auto d = entries.read(step == 0 ? CgVector::step : CgVector::conjugate);
    const auto product = entries.read(step == 0 ? CgVector::step : CgVector::product);
    const double rounding = 4 * entries.precision();
    const auto p = entries.rounded([&](int i) {
      // A move that ends within rounding of a bound ends on it.
      const double move = step * d[i];
      const double bound = move < 0 ? room.below[i] : room.above[i];
      return room.gap(i, before[i] + move, move) < rounding * fabs(move) ? bound : before[i] + move;
    });
    const auto r =
        entries.rounded([&](int i) { return residual[i] + step * product_factor * product[i]; });
    const auto free = entries.map([&](int i) { return room.if_free(i, r[i], p[i], r[i]); });
    const auto free_product =
        entries.map([&](int i) { return room.if_free(i, step == 0 ? 0 : product[i], p[i], r[i]); });
    const auto metric = metric_of(entries, room.at, is_relative);
    const auto z = entries.rounded([&](int i) { return metric[i] * free[i]; });
    entries.write(CgVector::step, p);
    entries.write(CgVector::residual, r);
    entries.write(CgVector::free_residual, free);
    entries.write(CgVector::scaled_residual, z);
    entries.write(CgVector::product, free_product);
    entries.add(free_square, [&](int i) { return z[i] * free[i]; });
    entries.add(z_dot_product, [&](int i) { return z[i] * free_product[i]; });
    entries.add(waiting_square, [&](int i) {
      const double not_held = room.gap(i, p[i], -r[i]) <= 0 ? 0 : r[i];
      return metric[i] * (not_held - free[i]) * r[i];
    });
  }
};

/// d ← keep·d − gain·z on the free entries. It finds the largest entry of d over its room, where a
/// bound is the nearer limit, and where the trust region is.
struct Conjugate {
  enum Maximum { over_bounds, over_trust, maxima };

  CgRegion region;
  double keep, gain;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const CgRoom<Entries> room(entries, region);
    const auto p = entries.read(CgVector::step);
    const auto r = entries.read(CgVector::residual);
    const auto z = entries.read(CgVector::scaled_residual);
    const auto before = entries.read(keep == 0 ? CgVector::step : CgVector::conjugate);
    const auto d = entries.rounded([&](int i) {
      const double next = room.if_free(i, keep * before[i] - gain * z[i], p[i], r[i]);
      return room.gap(i, p[i], next) <= 0 ? 0 : next;
    });
    entries.write(CgVector::conjugate, d);
    const double precision = entries.precision();
    const auto gap = entries.map([&](int i) { return room.gap(i, p[i], d[i]); });
    const auto trust_gap = entries.map([&](int i) {
      return at_least(room.limit[i] - sign(d[i]) * p[i], precision * room.limit[i]);
    });
    const auto ratio = entries.map(
        [&](int i) { return d[i] / (gap[i] <= 0 ? 1 : at_most(gap[i], trust_gap[i])); });
    entries.keep_largest(over_bounds, [&](int i) { return gap[i] <= trust_gap[i] ? ratio[i] : 0; });
    entries.keep_largest(over_trust, [&](int i) {
      return ratio[i] * (gap[i] <= trust_gap[i] ? 0 : 1);  // a product lets a NaN through
    });
  }
};

/// d ← the move from p to the projection of p + step·d. Its sum is rᵀd.
struct ProjectCg {
  CgRegion region;
  double step;

  template <class Entries>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Entries& entries) const {
    const CgRoom<Entries> room(entries, region);
    const auto p = entries.read(CgVector::step);
    const auto r = entries.read(CgVector::residual);
    const auto before = entries.read(CgVector::conjugate);
    const auto d = entries.rounded([&](int i) {
      return clamp(step * before[i], at_least(room.below[i], -room.limit[i]) - p[i],
                   at_most(room.above[i], room.limit[i]) - p[i]);
    });
    entries.write(CgVector::conjugate, d);
    entries.add(0, [&](int i) { return r[i] * d[i]; });
  }
};

}  // namespace talweg::detail
