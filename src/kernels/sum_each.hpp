#pragma once

// One launch that takes sums over the elements of every owner in a Sweep.
//
// The operation is as for kernels/for_each.hpp, but writes nothing. It has a number of `sums`, and
// returns that many Terms.

#include "kernels/for_each.hpp"
#include "kernels/sums.hpp"

namespace talweg::detail {

/// Adds in a fixed number of lanes, which vectorises and gives the same bits at any vector width.
inline double sum_in_lanes(const double* terms, std::int64_t count) {
  constexpr int lanes = 16;
  double lane[lanes] = {};
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    for (int j = 0; j < lanes; ++j) lane[j] += terms[i + j];
  }
  double sum = 0;
  for (; i < count; ++i) sum += terms[i];
  for (int j = 0; j < lanes / 4; ++j) sum += (lane[j] + lane[j + 8]) + (lane[j + 4] + lane[j + 12]);
  return sum;
}

template <class Op>
struct SumEachOnHost {
  /// Terms wait in a buffer this long, which stays in the first-level cache.
  static constexpr std::int64_t batch = 512;

  SweepView sweep;
  OperationsView<Op> operations;
  DevicePointer<double> partials;

  void operator()(std::int64_t tile) const {
    run_vectorized([&] {
      const std::int64_t begin = tile * tile_size;
      for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
        sum(share.segment, share.from, share.to, &partials[(tile + share.segment) * Op::sums]);
      }
    });
  }

  void sum(std::int64_t segment, std::int64_t from, std::int64_t to, double* partial) const {
    std::fill_n(partial, Op::sums, 0.0);
    const Op* found = operations.of(sweep.segments[segment].owner);
    if (found == nullptr) return;
    alignas(64) double terms[Op::sums][batch];
    while (from < to) {
      const std::int64_t count = std::min(batch, to - from);
      for (std::int64_t filled = 0; filled < count;) {
        const auto run =
            sweep.run_at<typename Op::Scalar, Op::operands>(segment, from + filled, from + count);
        const auto body = [op = *found, &terms, filled](std::int64_t i, auto... elements) {
          const Terms<Op::sums> term = op(elements...);
          for (int k = 0; k < Op::sums; ++k) terms[k][filled + i] = term.value[k];
        };
        loop_over(run, body, EachOperand<Op>());
        filled += run.length;
      }
      for (int k = 0; k < Op::sums; ++k) partial[k] += sum_in_lanes(terms[k], count);
      from += count;
    }
  }
};

template <class Op>
struct SumEachOnDevice {
  SweepView sweep;
  OperationsView<Op> operations;
  DevicePointer<double> partials;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const std::int64_t tile = team.league_rank();
    const std::int64_t begin = tile * tile_size;
    for (auto share = sweep.first(begin, begin + tile_size); share; share = sweep.next(share)) {
      sum(team, share.segment, share.from, share.to, &partials[(tile + share.segment) * Op::sums]);
    }
  }

  KOKKOS_FUNCTION void sum(const Team& team, std::int64_t segment, std::int64_t from,
                           std::int64_t to, double* partial) const {
    const Op* op = operations.of(sweep.segments[segment].owner);
    const int count = op == nullptr ? 0 : static_cast<int>(to - from);
    for (int k = 0; k < Op::sums; ++k) {
      double total = 0;
      Kokkos::parallel_reduce(
          Kokkos::TeamThreadRange(team, count),
          [&](int i, double& running) {
            running += apply_at(*op, sweep, segment, from + i, EachOperand<Op>()).value[k];
          },
          total);
      if (team.team_rank() == 0) partial[k] = total;
    }
  }
};

/// Fills `sums`, and waits for them. An owner without an operation gets zeros.
template <class Op>
void sum_each(const Executor& executor, const std::string& label, const Sweep& sweep,
              const Operations<Op>& operations, Sums& sums) {
  if (executor.is_device()) {
    launch_teams(executor, label, sweep.tile_count(),
                 SumEachOnDevice<Op>{sweep.view(), operations.view(), sums.partials()});
  } else {
    launch_tasks(executor, label, sweep.tile_count(),
                 SumEachOnHost<Op>{sweep.view(), operations.view(), sums.partials()});
  }
  sums.collect(sweep);
}

}  // namespace talweg::detail
