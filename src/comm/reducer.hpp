#pragma once

#include <cstdint>
#include <vector>

#include "comm/packing.hpp"

namespace talweg::detail {

/// Sums weighted tensors over ranks, message by message. Of a sharded message, a rank gets only the
/// sum of its share.
///
/// A message may be started early, before the ranks have agreed on a step. They start messages in
/// one order, so agreeing on a count is enough for all to catch up.
class Reducer {
 public:
  struct Setup {
    std::vector<Tensor> tensors;    ///< by item; see has_data
    std::vector<bool> donated;      ///< by item: whether its sum may overwrite it
    std::vector<Message> messages;  ///< in the order in which they are sent
    bool gpu_aware;
    bool overlapping;  ///< gives each message buffers of its own, so that it can be started early
  };

  /// Part of the sum of an item, which lies densely at `data`.
  struct Result {
    std::int64_t item;
    Interval interval;
    void* data;
  };

  Reducer(const Executor& executor, const Comm& comm, Setup setup);
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer();

  std::vector<Result> results() const;

  /// For each message, a Copier of its sums back into the tensors, and the parts that it copies.
  std::vector<std::pair<Copier, std::vector<Part>>> unpackers() const;

  /// Starts the next messages, for as long as `is_ready(item)` holds for all their parts.
  template <class IsReady, class WeightOf>
  void start_early(const IsReady& is_ready, const WeightOf& weight_of) {
    for (; started_ < length(buckets_); ++started_, ready_parts_ = 0) {
      const std::vector<Part>& parts = buckets_[started_].message.parts;
      // The cursor keeps this linear. A part behind it may have stopped being ready, so look again.
      const auto ready = [&](const Part& part) { return is_ready(part.item); };
      while (ready_parts_ < parts.size() && ready(parts[ready_parts_])) ++ready_parts_;
      if (ready_parts_ < parts.size() || !std::all_of(parts.begin(), parts.end(), ready)) break;
      send(buckets_[started_], weight_of, false);
    }
    comm_.finish_sums(false);
  }

  /// Sums weight_of(item)·tensor; one of weight zero is not read. `together` sends all messages
  /// before waiting for any, and must be set on every rank if one has started early. Collective.
  template <class WeightOf>
  void reduce(const WeightOf& weight_of, bool together) {
    for (; started_ < length(buckets_); ++started_) send(buckets_[started_], weight_of, !together);
    finish(together);
  }

  std::int64_t started() const { return started_; }

  /// Completes the messages that any rank has started, and drops their sums. It does not touch the
  /// tensors, which may be gone. Collective.
  void abandon(std::int64_t most_started);

 private:
  struct Staging {
    explicit Staging(std::int64_t bytes) : out(bytes), in(bytes) {}
    std::vector<std::byte> out, in;
  };

  struct Bucket {
    Message message;
    std::vector<int> shares;
    const void* direct = nullptr;  ///< the tensor itself, if MPI can read it where it is
    void* sum = nullptr;
    Buffer packed, sum_storage;
    std::shared_ptr<Staging> staging;  ///< if MPI cannot read the executor's memory
    Copier pack;

    std::int64_t own_count(int rank) const { return shares.empty() ? message.count : shares[rank]; }
  };

  template <class WeightOf>
  void send(Bucket& bucket, const WeightOf& weight_of, bool wait) {
    const std::vector<Part>& parts = bucket.message.parts;
    const bool direct = wait && bucket.direct != nullptr && weight_of(parts[0].item) == 1;
    if (!direct) {
      bucket.pack.scale([&](std::int64_t part) { return Scaling{weight_of(parts[part].item)}; });
      bucket.pack.run();
    }
    transmit(bucket, direct ? bucket.direct : bucket.packed.get(), wait);
  }

  void transmit(const Bucket& bucket, const void* from, bool wait) const;
  void receive(const Bucket& bucket) const;
  void finish(bool together);

  const Executor& executor_;
  const Comm& comm_;
  std::vector<Tensor> tensors_;
  std::vector<Bucket> buckets_;
  std::int64_t started_ = 0;
  std::size_t ready_parts_ = 0;  ///< of the next message
};

}  // namespace talweg::detail
