#pragma once

#include <cstdint>
#include <vector>

#include "comm/comm.hpp"
#include "comm/messages.hpp"
#include "kernels/copy.hpp"

namespace talweg::detail {

/// Sums weighted gradients over ranks, in buckets.
class GradientReducer {
 public:
  struct Source {
    Tensor values;
    Tensor gradient;  ///< may be absent
    bool donated;
  };

  /// The sum's elements [begin, end) of one source, which lie densely at `data`.
  struct Result {
    std::int64_t item;
    std::int64_t begin, end;
    void* data;
  };

  GradientReducer(const Executor& executor, const Comm& comm, const std::vector<Source>& sources,
                  std::int64_t bucket_bytes, bool gpu_aware);

  std::vector<Result> results() const;

  /// Sums weights[i]·gradient[i]. A gradient of weight zero is not read. Collective.
  void reduce(const std::vector<double>& weights);

 private:
  struct Bucket {
    Message message;
    Buffer storage;
    void* sum = nullptr;
    const void* direct = nullptr;  ///< the gradient itself, if MPI can read it where it is
    Copier pack;
  };

  Bucket make_bucket(Message message, const std::vector<Source>& sources) const;

  const Executor& executor_;
  const Comm& comm_;
  std::vector<Bucket> buckets_;
  std::vector<std::byte> staging_;  ///< on the host, if MPI cannot read the executor's memory
};

}  // namespace talweg::detail
