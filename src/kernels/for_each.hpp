#pragma once

// One launch that applies an operation to every element of a Sweep.
//
// An operation is a functor with a `Scalar` type and a number of `operands`. Its call operator
// takes one element of each operand, and takes by reference the elements that it writes.

#include <algorithm>
#include <utility>

#include "core/launch.hpp"
#include "kernels/operations.hpp"
#include "kernels/sweep.hpp"
#include "kernels/team_loop.hpp"
#include "kernels/vector_width.hpp"

namespace talweg::detail {

template <class Op>
using RunOf = Run<typename Op::Scalar, Op::operands>;

template <class Op>
using EachOperand = std::make_index_sequence<Op::operands>;

/// The number of elements in a block, which is what one pass of the vectorised loop handles.
template <class T>
inline constexpr std::int64_t block_length = 256 / sizeof(T);

/// Calls `body` on the complete blocks of `rows` rows of a run. One loop covers all the rows,
/// because starting a new loop for each short row would cost a third of the speed.
template <class T, int N, class Body, std::size_t... K>
inline void loop_over_blocks(const Run<T, N>& run, std::int64_t first_row, std::int64_t rows,
                             const Body& body, std::index_sequence<K...>) {
  constexpr std::int64_t block = block_length<T>;
  const std::int64_t in_row = run.length / block;
  T* at[N] = {(run.first[K] + first_row * run.row_step[K])...};
  std::int64_t index = first_row * run.length;
  for (std::int64_t left = rows * in_row, left_in_row = in_row; left > 0; --left) {
    (prefetch_ahead<block * sizeof(T)>(at[K]), ...);
    TALWEG_INDEPENDENT
    for (std::int64_t i = 0; i < block; ++i) body(index + i, at[K][i]...);
    ((at[K] += block), ...);
    index += block;
    if (--left_in_row > 0 || left == 1) continue;
    left_in_row = in_row;
    ((at[K] += run.row_step[K] - in_row * block), ...);
    index += run.length - in_row * block;
  }
}

/// Calls `body(i, elements...)` for each element i of a run. The loop is vectorised if every
/// operand has unit stride.
template <class T, int N, class Body, std::size_t... K>
inline void loop_over(const Run<T, N> run, const Body body, std::index_sequence<K...> each) {
  const bool consecutive = ((run.step[K] == 1) && ...);
  const std::int64_t in_blocks = consecutive ? run.length / block_length<T> * block_length<T> : 0;
  // Short rows are taken a few at a time, so that the elements after their last complete blocks are
  // still in the cache when the second loop reaches them.
  const std::int64_t group = run.length < 512 ? 8 : 1;
  for (std::int64_t first_row = 0; first_row < run.rows; first_row += group) {
    const std::int64_t rows = std::min(group, run.rows - first_row);
    if (in_blocks > 0) loop_over_blocks(run, first_row, rows, body, each);
    for (std::int64_t row = first_row; row < first_row + rows && in_blocks < run.length; ++row) {
      T* const first[N] = {(run.first[K] + row * run.row_step[K])...};
      const std::int64_t before = row * run.length;
      if (consecutive) {
        TALWEG_INDEPENDENT
        for (std::int64_t i = in_blocks; i < run.length; ++i) body(before + i, first[K][i]...);
      } else {
        for (std::int64_t i = 0; i < run.length; ++i)
          body(before + i, first[K][i * run.step[K]]...);
      }
    }
  }
}

/// The host kernel. Each thread streams through `stretch` consecutive elements of the sweep.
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
    const std::int32_t owner = sweep.segments[segment].owner;
    if (operations.skips(owner)) return;
    const auto body = [op = operations.of(owner)](std::int64_t, auto&... elements) {
      op(elements...);
    };
    while (from < to) {
      const RunOf<Op> run = sweep.run_at<typename Op::Scalar, Op::operands>(segment, from, to);
      loop_over(run, body, EachOperand<Op>());
      from += run.size();
    }
  }
};

/// The GPU kernel. Each team takes one tile.
template <class Op>
struct ForEachOnDevice {
  SweepView sweep;
  OperationsView<Op> operations;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const std::int64_t begin = team.league_rank() * tile_size;
    for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
      const std::int32_t owner = sweep.segments[share.segment].owner;
      if (operations.skips(owner)) continue;
      const Op op = operations.of(owner);
      loop_over_share<Op>(team, sweep, share, op, EachOperand<Op>());
    }
  }
};

/// Applies to each element of `sweep` the operation of its segment's owner. It does not fence.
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
  const std::int64_t tasks = sweep.task_count(executor);
  const std::int64_t stretch = divide_up(sweep.size(), tasks * line) * line;
  launch_tasks(executor, label, divide_up(sweep.size(), stretch),
               ForEachOnHost<Op>{sweep.view(), operations.view(), stretch});
}

}  // namespace talweg::detail
