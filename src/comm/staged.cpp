#include "comm/staged.hpp"

namespace talweg::detail {

void stage_own_share(const Executor& executor, const Comm& comm, void* data, const Offsets& shares,
                     ScalarType type, const Staging& staging) {
  const std::int64_t first = shares[comm.rank()];
  executor.start_download(advance(staging.data(), type, first), advance(data, type, first),
                          (shares[comm.rank() + 1] - first) * size_of(type));
}

void gather_shares(const Executor& executor, const Comm& comm, void* data, const Offsets& shares,
                   ScalarType type, const Staging& staging) {
  if (staging) stage_own_share(executor, comm, data, shares, type, staging);
  executor.fence();
  comm.all_gather(staging ? staging.data() : data, shares, type);
  if (staging) executor.upload(data, staging.data(), shares.back() * size_of(type));
}

void sum_to_rank(int owner, const Executor& executor, const Comm& comm, const Tensor& from,
                 void* to, const Staging& staging) {
  if (!staging) {
    executor.fence();
    return comm.reduce(from.data, to, from.size(), from.type, owner);
  }
  const std::int64_t bytes = from.size() * size_of(from.type);
  void* sum = advance(staging.data(), from.type, from.size());
  executor.download(staging.data(), from.data, bytes);
  comm.reduce(staging.data(), sum, from.size(), from.type, owner);
  if (comm.rank() == owner) executor.upload(to, sum, bytes);
}

}  // namespace talweg::detail
