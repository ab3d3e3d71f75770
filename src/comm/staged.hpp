#pragma once

// Collectives on the executor's memory, which MPI may be unable to read.

#include "comm/comm.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// Pinned host memory through which a device's messages pass. It is empty for a host executor, and
/// a default-constructed one stands for an MPI that takes device memory.
class Staging {
 public:
  Staging() = default;

  Staging(const Executor& executor, std::int64_t bytes)
      : buffer_(executor.is_device() ? executor.allocate_pinned("talweg::staging", bytes + 1)
                                     : Buffer()) {}

  explicit operator bool() const { return buffer_ != nullptr; }
  void* data() const { return buffer_.get(); }

 private:
  Buffer buffer_;
};

/// Passes `count` messages through the host, with one wait for each. While MPI has message k, the
/// device copies message k − 1 in and then message k + 1 out. So neighbouring messages need
/// different Stagings, and two that take turns are enough. `copy_out(k)` and `copy_in(k)` must only
/// queue their work.
template <class CopyOut, class Exchange, class CopyIn>
void overlap_copies(const Executor& executor, std::int64_t count, const CopyOut& copy_out,
                    const Exchange& exchange, const CopyIn& copy_in) {
  if (count == 0) return;
  copy_out(0);
  for (std::int64_t k = 0; k < count; ++k) {
    executor.fence();
    if (k > 0) copy_in(k - 1);
    if (k + 1 < count) copy_out(k + 1);
    exchange(k);
  }
  copy_in(count - 1);
}

/// Queues the copy of this rank's share of `data` to the same place in `staging`.
void stage_own_share(const Executor& executor, const Comm& comm, void* data, const Offsets& shares,
                     ScalarType type, const Staging& staging);

/// Calls Comm::all_gather on `data`, which is in the executor's memory. The data pass through
/// `staging`, unless that is empty.
void gather_shares(const Executor& executor, const Comm& comm, void* data, const Offsets& shares,
                   ScalarType type, const Staging& staging);

/// Sums `from` over ranks into `to` on rank `owner`. Both are in the executor's memory. Unless
/// `staging` is empty, the data pass through it, and it must be twice as large as they are.
void sum_to_rank(int owner, const Executor& executor, const Comm& comm, const Tensor& from,
                 void* to, const Staging& staging);

}  // namespace talweg::detail
