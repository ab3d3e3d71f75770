#pragma once

// Collectives on the executor's memory, which MPI may be unable to read.

#include <vector>

#include "comm/comm.hpp"
#include "core/executor.hpp"

namespace talweg::detail {

/// Calls Comm::all_gather on `data`, which is in the executor's memory. The data pass through the
/// host buffer `staging`, unless `staging` is empty.
void gather_shares(const Executor& executor, const Comm& comm, void* data, const Offsets& shares,
                   ScalarType type, std::vector<std::byte>& staging);

/// Sums `from` over ranks into `to` on rank `owner`. Both are in the executor's memory. On a device
/// without `gpu_aware` MPI, the data pass through the host buffer `staging`, which grows as needed.
void sum_to_rank(int owner, const Executor& executor, const Comm& comm, const Tensor& from,
                 void* to, bool gpu_aware, std::vector<std::byte>& staging);

}  // namespace talweg::detail
