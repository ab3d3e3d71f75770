#pragma once

// Loops and sums over the elements of a batch of matrices, on the host or the device as the Worker
// decides. The indices (b, r, c) are the matrix in the batch, the row and the column.

#include <algorithm>
#include <array>

#include "core/launch.hpp"
#include "dense/worker.hpp"
#include "kernels/arithmetic.hpp"
#include "kernels/vector_width.hpp"

namespace talweg::detail {

using Index = std::int64_t;

/// Each matrix is cut into parts of this many elements. A part is the unit of work of a host
/// thread.
inline constexpr Index part_size = 16384;

/// The same for the sums of a GPU team. A thread waits for memory at each of its elements, so it
/// gets only a few.
inline constexpr Index team_part_size = 1024;

/// Calls `visit(b, r, first column, end column)` for each row of one part. Parts are numbered
/// across the whole batch.
template <class Visit>
inline void walk_part(const Extent& extent, Index part, const Visit& visit) {
  const Index parts = divide_up(extent.size(), part_size);
  const Index begin = part % parts * part_size;
  const Index end = std::min(begin + part_size, extent.size());
  for (Index r = begin / extent.columns; r * extent.columns < end; ++r) {
    const Index start = r * extent.columns;
    visit(part / parts, r, std::max<Index>(begin - start, 0),
          std::min(end - start, extent.columns));
  }
}

template <class Op>
struct EachOnDevice {
  Extent extent;
  Op op;

  KOKKOS_FUNCTION void operator()(Index i) const {
    const Index within = i % extent.size();
    op(i / extent.size(), within / extent.columns, within % extent.columns);
  }
};

template <class Op>
struct SumOnDevice {
  Extent extent;
  Op op;
  Numbers partials;
  Index part_length;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Index b = team.league_rank() / partials.columns;
    const Index part = team.league_rank() % partials.columns;
    const Index end = at_most((part + 1) * part_length, extent.size());
    double own = 0;
    for (Index i = part * part_length + team.team_rank(); i < end; i += team.team_size())
      own += op(b, i / extent.columns, i % extent.columns);
    const double total = over_team<Kokkos::Sum<double>>(team, own);
    if (team.team_rank() == 0) partials(b, part) = total;
  }
};

/// Calls `op(b, r, c)` once for each index, in any order.
template <class Op>
void each(Worker& worker, const Extent extent, const Op& op) {
  if (worker.on_device()) {
    return launch(*worker.launcher(), worker.label(), extent.count * extent.size(),
                  EachOnDevice<Op>{extent, op});
  }
  const auto body = [&](Index first, Index last) {
    run_vectorized([&] {
      for (Index part = first; part < last; ++part) {
        walk_part(extent, part, [own = op](Index b, Index r, Index begin, Index end) {
          TALWEG_INDEPENDENT
          for (Index c = begin; c < end; ++c) own(b, r, c);
        });
      }
    });
  };
  worker.spread(extent.count * divide_up(extent.size(), part_size), std::cref(body));
}

/// Sums `op` over one part. It uses a fixed number of accumulators, so that the loop vectorises.
template <class Op>
inline double sum_part(const Extent& extent, Index part, const Op op) {
  constexpr Index width = 64;
  std::array<double, width> lanes{};
  walk_part(extent, part, [&](Index b, Index r, Index begin, Index end) {
    for (Index c = begin; c < end; c += width) {
      const Index count = end - c < width ? end - c : width;
      TALWEG_INDEPENDENT
      for (Index k = 0; k < count; ++k) lanes[k] += op(b, r, c + k);
    }
  });
  for (Index half = width / 2; half > 0; half /= 2) {
    for (Index k = 0; k < half; ++k) lanes[k] += lanes[k + half];
  }
  return lanes[0];
}

/// totals(b) ← the partial sums of matrix b, added in a fixed order.
void add_partials(Worker& worker, const Numbers& totals, const Numbers& partials);

/// totals(b) ← the sum of `op(b, r, c)` over r and c. `op` is called once for each index, and may
/// write. The result depends on neither the number of threads nor the vector width.
template <class Op>
void sum(Worker& worker, const Numbers& totals, const Extent extent, const Op& op) {
  const Worker::Frame frame(worker);
  const Index parts = divide_up(extent.size(), worker.on_device() ? team_part_size : part_size);
  const Numbers partials = parts == 1 ? totals : worker.take<double>({extent.count, 1, parts});
  const auto body = [&](Index first, Index last) {
    run_vectorized([&] {
      for (Index part = first; part < last; ++part)
        partials(part / parts, part % parts) = sum_part(extent, part, op);
    });
  };
  if (worker.on_device()) {
    launch_teams(*worker.launcher(), worker.label(), extent.count * parts,
                 SumOnDevice<Op>{extent, op, partials, team_part_size});
  } else {
    worker.spread(extent.count * parts, std::cref(body));
  }
  if (parts > 1) add_partials(worker, totals, partials);
}

/// Each matrix as one long row, for a loop that indexes its elements as (b, i).
inline Extent flat(const Extent& extent) { return {extent.count, 1, extent.size()}; }

/// One index for each matrix, for a loop that uses only b.
inline Extent once_each(const Extent& extent) { return {extent.count, 1, 1}; }

}  // namespace talweg::detail
