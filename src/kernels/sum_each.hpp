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

/// The host kernel. Each call sums one tile.
template <class Op>
struct SumEachOnHost {
  using T = typename Op::Scalar;

  SweepView sweep;
  OperationsView<Op> operations;
  SumsView sums;

  void operator()(std::int64_t tile) const {
    run_vectorized([&] {
      const std::int64_t begin = tile * tile_size;
      for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
        sum(tile, share);
      }
    });
  }

  void sum(std::int64_t tile, const SweepView::Share& share) const {
    const std::int32_t owner = sweep.segments[share.segment].owner;
    const Op* op = operations.of(owner);
    std::array<Lanes, Op::sums> partial;
    std::optional<std::array<ExactSum, Op::sums>> exact;
    if (sums.exact) exact.emplace();
    alignas(64) T roots[Op::sums][root_batch];
    std::int64_t from = share.from;
    if (op != nullptr && !exact && sweep.segments[share.segment].geometry < 0)
      from += add_dense(*op, sweep.run_at<T, Op::operands>(share.segment, from, share.to), partial,
                        EachOperand<Op>());
    for (; op != nullptr && from < share.to; from += root_batch) {
      const std::int64_t count = std::min(root_batch, share.to - from);
      compute(*op, share.segment, from, count, roots);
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
    std::array<Lanes, Op::sums> own = partial;
    std::int64_t done = 0;
    for (; done + Lanes::count <= run.length; done += Lanes::count) {
      (prefetch_ahead<Lanes::count * sizeof(T)>(run.first[K] + done), ...);
      TALWEG_INDEPENDENT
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

/// The GPU kernel. Each team sums one tile.
template <class Op>
struct SumEachOnDevice {
  using T = typename Op::Scalar;

  SweepView sweep;
  OperationsView<Op> operations;
  SumsView sums;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const std::int64_t begin = team.league_rank() * tile_size;
    for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
      const Op* op = operations.of(sweep.segments[share.segment].owner);
      const int count = op == nullptr ? 0 : static_cast<int>(share.to - share.from);
      for (int k = 0; k < Op::sums; ++k) {
        sums.exact ? sum_exactly(team, op, share, count, k)
                   : sum_plainly(team, op, share, count, k);
      }
    }
  }

  KOKKOS_FUNCTION T root(const Op* op, const SweepView::Share& share, int i, int k) const {
    return apply_at(*op, sweep, share.segment, share.from + i, EachOperand<Op>()).value[k];
  }

  KOKKOS_FUNCTION void sum_plainly(const Team& team, const Op* op, const SweepView::Share& share,
                                   int count, int k) const {
    double total = 0;
    Kokkos::parallel_reduce(
        Kokkos::TeamThreadRange(team, count),
        [&](int i, double& running) { running += square(root(op, share, i, k)); }, total);
    if (team.team_rank() == 0)
      sums.partials[(team.league_rank() + share.segment) * Op::sums + k] = total;
    team.team_barrier();  // Kokkos 3 may begin the next reduction before this result is read
  }

  KOKKOS_FUNCTION void sum_exactly(const Team& team, const Op* op, const SweepView::Share& share,
                                   int count, int k) const {
    constexpr int batch = 32;
    const SharedDigits total{
        sums.totals[sweep.segments[share.segment].owner * Op::sums + k].digits};
    for (int i = team.team_rank(); i < count;) {
      T roots[batch];
      int filled = 0;
      for (; filled < batch && i < count; i += team.team_size())
        roots[filled++] = root(op, share, i, k);
      add_squares_exactly(total, roots, filled);
    }
  }
};

/// Computes `sums`, and waits for the result. An owner without an operation gets zeros.
template <class Op>
void sum_each(const Executor& executor, const std::string& label, const Sweep& sweep,
              const Operations<Op>& operations, Sums& sums) {
  if (executor.is_device()) {
    launch_teams(executor, label, sweep.tile_count(),
                 SumEachOnDevice<Op>{sweep.view(), operations.view(), sums.start()});
  } else {
    launch_tasks(executor, label, sweep.tile_count(),
                 SumEachOnHost<Op>{sweep.view(), operations.view(), sums.start()});
  }
  sums.collect(sweep);
}

}  // namespace talweg::detail
