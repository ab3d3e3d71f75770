#pragma once

// One launch that takes sums of squares over the elements of every owner in a Sweep.
//
// The operation is a functor as in kernels/for_each.hpp, but it writes nothing. It declares a
// number of `sums`, and returns a TermsToSquare that holds, for each sum, the value whose square to
// add.

#include <array>
#include <optional>

#include "kernels/exact_sum.hpp"
#include "kernels/for_each.hpp"
#include "kernels/sums.hpp"

namespace talweg::detail {

/// The length of the buffer that holds values before they are squared and summed. It is short
/// enough to stay in the L1 cache.
inline constexpr std::int64_t root_batch = 512;

template <class T>
void add_batch_exactly(ExactSum& sum, const T* roots, std::int64_t count);

/// A sum that is split over a fixed number of accumulators, or lanes. It vectorises, and gives the
/// same bits at any vector width.
struct Lanes {
  static constexpr int count = 16;
  double lane[count] = {};

  /// Element i goes to lane i mod `count`.
  template <class T>
  void add_squares(const T* roots, std::int64_t size) {
    std::int64_t i = 0;
    for (; i + count <= size; i += count) {
      TALWEG_OVER_LANES
      for (int j = 0; j < count; ++j) lane[j] += square(roots[i + j]);
    }
    for (int j = 0; i + j < size; ++j) lane[j] += square(roots[i + j]);
  }

  double total() const {
    double sum = 0;
    for (int j = 0; j < count / 4; ++j)
      sum += (lane[j] + lane[j + 8]) + (lane[j + 4] + lane[j + 12]);
    return sum;
  }
};

/// The host kernel. Each task sums a stretch of tiles, from its end to its start: the last loop
/// over these arrays has left their end in the cache, and the next loop begins at their start.
template <class Op>
struct SumEachOnHost {
  using T = typename Op::Scalar;

  SweepView sweep;
  OperationsView<Op> operations;
  SumsView sums;
  std::int64_t tiles, tasks;

  void operator()(std::int64_t task) const {
    constexpr std::int64_t forwards = 64;  // tiles at a time, so that prefetching works
    const std::int64_t first = tiles * task / tasks;
    for (std::int64_t end = tiles * (task + 1) / tasks; end > first; end -= forwards) {
      for (std::int64_t tile = std::max(first, end - forwards); tile < end; ++tile) sum_tile(tile);
    }
  }

  void sum_tile(std::int64_t tile) const {
    run_vectorized([&] {
      const std::int64_t begin = tile * tile_size;
      for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
        sum(tile, share);
      }
    });
  }

  void sum(std::int64_t tile, const SweepView::Share& share) const {
    const std::int32_t owner = sweep.segments[share.segment].owner;
    const bool counts = !operations.skips(owner);
    const Op op = counts ? operations.of(owner) : operations.first;
    std::array<Lanes, Op::sums> partial;
    std::optional<std::array<ExactSum, Op::sums>> exact;
    if (sums.exact) exact.emplace();
    alignas(64) T roots[Op::sums][root_batch];
    std::int64_t from = share.from;
    if (counts && !exact && sweep.segments[share.segment].geometry < 0)
      from += add_dense(op, sweep.run_at<T, Op::operands>(share.segment, from, share.to), partial,
                        EachOperand<Op>());
    for (; counts && from < share.to; from += root_batch) {
      const std::int64_t count = std::min(root_batch, share.to - from);
      compute(op, share.segment, from, count, roots);
      for (int k = 0; k < Op::sums; ++k) {
        if (exact) {
          add_batch_exactly((*exact)[k], roots[k], count);
        } else {
          partial[k].add_squares(roots[k], count);
        }
      }
    }
    for (int k = 0; k < Op::sums; ++k) {
      if (exact) {
        const SharedDigits total{sums.totals[owner * Op::sums + k].digits};
        for (int place = 0; place < ExactSum::size; ++place)
          total.add(place, (*exact)[k].digits[place]);
      } else {
        sums.partials[(tile + share.segment) * Op::sums + k] = partial[k].total();
      }
    }
  }

  /// Adds the squares of a contiguous run straight into the lanes. Bypassing the buffer keeps
  /// memory streaming while the squares are taken. Returns the number of elements added, a multiple
  /// of Lanes::count; the caller adds the remainder.
  template <std::size_t... K>
  static std::int64_t add_dense(const Op op, const RunOf<Op> run,
                                std::array<Lanes, Op::sums>& partial, std::index_sequence<K...>) {
    constexpr int bytes_on_their_way = 8192;  // which the arrays share
    std::array<Lanes, Op::sums> own = partial;
    std::int64_t done = 0;
    for (; done + Lanes::count <= run.length; done += Lanes::count) {
      (prefetch_ahead<Lanes::count * sizeof(T), bytes_on_their_way / Op::operands>(run.first[K] +
                                                                                   done),
       ...);
      TALWEG_OVER_LANES
      for (int j = 0; j < Lanes::count; ++j) {
        const TermsToSquare<T, Op::sums> roots = op(run.first[K][done + j]...);
        for (int k = 0; k < Op::sums; ++k) own[k].lane[j] += square(roots.value[k]);
      }
    }
    partial = own;
    return done;
  }

  /// Fills `roots` with the results of `op` on the elements [from, from + count) of a segment.
  void compute(const Op& op, std::int64_t segment, std::int64_t from, std::int64_t count,
               T (&roots)[Op::sums][root_batch]) const {
    for (std::int64_t filled = 0; filled < count;) {
      const auto run = sweep.run_at<T, Op::operands>(segment, from + filled, from + count);
      const auto body = [op, &roots, filled](std::int64_t i, auto... elements) {
        const TermsToSquare<T, Op::sums> own = op(elements...);
        for (int k = 0; k < Op::sums; ++k) roots[k][filled + i] = own.value[k];
      };
      loop_over(run, body, EachOperand<Op>());
      filled += run.size();
    }
  }
};

/// The body of a GPU thread's loop. It adds up the squares of the elements that it is given.
template <class Op>
struct AddSquares {
  Op op;
  double totals[Op::sums] = {};

  template <class... Elements>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(Elements... elements) {
    const auto roots = op(elements...);
    for (int k = 0; k < Op::sums; ++k) totals[k] += square(roots.value[k]);
  }
};

/// The GPU kernel for plain sums. Each team sums one tile.
template <class Op>
struct SumEachOnDevice {
  SweepView sweep;
  OperationsView<Op> operations;
  SumsView sums;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const std::int64_t begin = team.league_rank() * tile_size;
    for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
      const std::int32_t owner = sweep.segments[share.segment].owner;
      const bool counts = !operations.skips(owner);
      AddSquares<Op> own{counts ? operations.of(owner) : operations.first};
      if (counts) loop_over_share<Op>(team, sweep, share, own, EachOperand<Op>());
      for (int k = 0; k < Op::sums; ++k) {
        const double total = over_team<Kokkos::Sum<double>>(team, own.totals[k]);
        if (team.team_rank() == 0)
          sums.partials[(team.league_rank() + share.segment) * Op::sums + k] = total;
      }
    }
  }
};

/// The GPU kernel for exact sums, which is separate because it needs more registers.
template <class Op>
struct SumExactlyOnDevice {
  SweepView sweep;
  OperationsView<Op> operations;
  SumsView sums;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const std::int64_t begin = team.league_rank() * tile_size;
    for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
      const std::int32_t owner = sweep.segments[share.segment].owner;
      if (operations.skips(owner)) continue;
      const Op op = operations.of(owner);
      for (int k = 0; k < Op::sums; ++k) {
        const auto term = [&](int i) {
          return square(
              apply_at<Op>(op, sweep, share.segment, share.from + i, EachOperand<Op>()).value[k]);
        };
        add_exactly(team, SharedDigits{sums.totals[owner * Op::sums + k].digits}, term,
                    static_cast<int>(share.to - share.from));
      }
    }
  }
};

/// Queues the computation of `sums`; call Sums::wait before reading them. An owner without an
/// operation gets zeros.
template <class Op>
void sum_each(const Executor& executor, const std::string& label, const Sweep& sweep,
              const Operations<Op>& operations, Sums& sums) {
  const SumsView output = sums.start();
  if (!executor.is_device()) {
    const std::int64_t tiles = sweep.tile_count();
    const std::int64_t tasks = sweep.task_count(executor);
    launch_tasks(executor, label, tasks,
                 SumEachOnHost<Op>{sweep.view(), operations.view(), output, tiles, tasks});
  } else if (output.exact) {
    launch_teams(executor, label, sweep.tile_count(),
                 SumExactlyOnDevice<Op>{sweep.view(), operations.view(), output});
  } else {
    launch_teams(executor, label, sweep.tile_count(),
                 SumEachOnDevice<Op>{sweep.view(), operations.view(), output});
  }
  sums.request(Op::sums);
}

}  // namespace talweg::detail
