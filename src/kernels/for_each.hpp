#pragma once

// One launch that applies an operation to every element of a Sweep.
//
// An operation has a `Scalar` type, a number of `operands`, and a call operator that takes one
// element of each, by reference where it writes.

#include <algorithm>
#include <utility>

#include "core/launch.hpp"
#include "kernels/operations.hpp"
#include "kernels/sweep.hpp"
#include "kernels/vector_width.hpp"

namespace talweg::detail {

template <class Op>
using RunOf = Run<typename Op::Scalar, Op::operands>;

template <class Op>
using EachOperand = std::make_index_sequence<Op::operands>;

/// Calls `body(i, elements...)` along a run: a vector loop where every operand is consecutive.
template <class T, int N, class Body, std::size_t... K>
inline void loop_over(const Run<T, N> run, const Body body, std::index_sequence<K...>) {
  constexpr int block_bytes = 256;
  constexpr std::int64_t block = block_bytes / sizeof(T);
  const bool consecutive = ((run.step[K] == 1) && ...);
  for (std::int64_t row = 0; row < run.rows; ++row) {
    T* const first[N] = {(run.first[K] + row * run.row_step[K])...};
    const std::int64_t before = row * run.length;
    if (!consecutive) {
      for (std::int64_t i = 0; i < run.length; ++i) body(before + i, first[K][i * run.step[K]]...);
      continue;
    }
    std::int64_t done = 0;
    for (; done + block <= run.length; done += block) {
      (prefetch_ahead<block_bytes>(first[K] + done), ...);
      TALWEG_INDEPENDENT
      for (std::int64_t i = 0; i < block; ++i) body(before + done + i, first[K][done + i]...);
    }
    TALWEG_INDEPENDENT
    for (std::int64_t i = done; i < run.length; ++i) body(before + i, first[K][i]...);
  }
}

/// Calls `op` on element `index` of a segment.
template <class Op, std::size_t... K>
KOKKOS_FORCEINLINE_FUNCTION auto apply_at(const Op& op, const SweepView& sweep,
                                          std::int64_t segment, std::int64_t index,
                                          std::index_sequence<K...>) {
  const RunOf<Op> run = sweep.run_at<typename Op::Scalar, Op::operands>(segment, index, index + 1);
  return op(*run.first[K]...);
}

/// Each host thread streams through one long stretch.
template <class Op>
struct ForEachOnHost {
  SweepView sweep;
  OperationsView<Op> operations;
  std::int64_t stretch;

  void operator()(std::int64_t task) const {
    run_vectorized([&] {
      const std::int64_t begin = task * stretch;
      for (auto share = sweep.first(begin, begin + stretch); share; share = sweep.next(share)) {
        update(share.segment, share.from, share.to);
      }
    });
  }

  void update(std::int64_t segment, std::int64_t from, std::int64_t to) const {
    const Op* found = operations.of(sweep.segments[segment].owner);
    if (found == nullptr) return;
    const auto body = [op = *found](std::int64_t, auto&... elements) { op(elements...); };
    while (from < to) {
      const RunOf<Op> run = sweep.run_at<typename Op::Scalar, Op::operands>(segment, from, to);
      loop_over(run, body, EachOperand<Op>());
      from += run.size();
    }
  }
};

/// Each GPU team takes one tile, with neighbouring threads on neighbouring elements.
template <class Op>
struct ForEachOnDevice {
  SweepView sweep;
  OperationsView<Op> operations;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const std::int64_t begin = team.league_rank() * tile_size;
    for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
      const Op* found = operations.of(sweep.segments[share.segment].owner);
      if (found == nullptr) continue;
      const Op op = *found;
      for (std::int64_t i = share.from + team.team_rank(); i < share.to; i += team.team_size()) {
        apply_at(op, sweep, share.segment, i, EachOperand<Op>());
      }
    }
  }
};

template <class Op>
void for_each(const Executor& executor, const std::string& label, const Sweep& sweep,
              const Operations<Op>& operations) {
  if (sweep.size() == 0) return;
  if (executor.is_device()) {
    launch_teams(executor, label, sweep.tile_count(),
                 ForEachOnDevice<Op>{sweep.view(), operations.view()});
    return;
  }
  constexpr std::int64_t line = 16;  // stretches start on whole cache lines
  const std::int64_t tasks = std::min<std::int64_t>(executor.concurrency(), sweep.tile_count());
  const std::int64_t stretch = divide_up(sweep.size(), tasks * line) * line;
  launch_tasks(executor, label, divide_up(sweep.size(), stretch),
               ForEachOnHost<Op>{sweep.view(), operations.view(), stretch});
}

}  // namespace talweg::detail
