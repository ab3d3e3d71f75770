#include "comm/staged.hpp"

namespace talweg::detail {

void gather_shares(const Executor& executor, const Comm& comm, void* data, const Offsets& shares,
                   ScalarType type, std::vector<std::byte>& staging) {
  if (staging.empty()) {
    executor.fence();
    return comm.all_gather(data, shares, type);
  }
  const std::int64_t first = shares[comm.rank()];
  executor.download(advance(staging.data(), type, first), advance(data, type, first),
                    (shares[comm.rank() + 1] - first) * size_of(type));
  comm.all_gather(staging.data(), shares, type);
  executor.upload(data, staging.data(), shares.back() * size_of(type));
}

void sum_to_rank(int owner, const Executor& executor, const Comm& comm, const Tensor& from,
                 void* to, bool gpu_aware, std::vector<std::byte>& staging) {
  executor.fence();  // kernels may still write `from`, and an upload may still read the staging
  if (!executor.is_device() || gpu_aware)
    return comm.reduce(from.data, to, from.size(), from.type, owner);
  const std::int64_t bytes = from.size() * size_of(from.type);
  staging.resize(std::max(length(staging), 2 * bytes));
  executor.download(staging.data(), from.data, bytes);
  comm.reduce(staging.data(), staging.data() + bytes, from.size(), from.type, owner);
  if (comm.rank() == owner) executor.upload(to, staging.data() + bytes, bytes);
}

}  // namespace talweg::detail
