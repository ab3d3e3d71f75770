#pragma once

#include <cstdint>
#include <vector>

#include "comm/packing.hpp"
#include "comm/staged.hpp"

namespace talweg::detail {

/// Sums weighted tensors over ranks, message by message. If a message is sharded, each rank
/// receives only its own share of the sum. An "item" is the index of a tensor.
///
/// A message may be started early, before the ranks have agreed to take a step. All ranks start
/// messages in the same order, so a rank can catch up knowing only how many messages others have
/// started.
class Reducer {
 public:
  struct Setup {
    std::vector<Tensor> tensors;    ///< one for each item; may be absent (see has_data)
    std::vector<bool> donated;      ///< for each item, whether the sum may overwrite the tensor
    std::vector<Message> messages;  ///< in the order in which they are sent
    bool gpu_aware;
    bool overlapping;  ///< gives each message its own buffers, so that it can be started early
    bool may_defer = false;  ///< whether the caller calls `allow_weights` when it needs to
  };

  /// A range of elements of an item's sum, stored contiguously at `data`.
  struct Result {
    std::int64_t item;
    Interval interval;
    void* data;
  };

  Reducer(const Executor& executor, const Comm& comm, Setup setup);
  Reducer(const Reducer&) = delete;
  Reducer& operator=(const Reducer&) = delete;
  ~Reducer();

  /// Very long messages that lie in their tensors get no buffer at first, if Setup::may_defer is
  /// set. Call this before any weight is other than 1.
  void allow_weights();
  bool allows_weights() const { return allows_weights_; }

  std::vector<Result> results() const;

  /// For each message, returns a Copier that writes the sums back into the tensors, and the list of
  /// parts that the Copier covers.
  std::vector<std::pair<Copier, std::vector<Part>>> unpackers() const;

  /// Starts messages in order, and stops at the first message with a part for which
  /// `is_ready(item)` is false.
  template <class IsReady, class WeightOf>
  void start_early(const IsReady& is_ready, const WeightOf& weight_of) {
    for (; started_ < length(buckets_); ++started_, ready_parts_ = 0) {
      const std::vector<Part>& parts = buckets_[started_].message.parts;
      // The cursor `ready_parts_` keeps the total cost of these checks linear. A part before the
      // cursor may no longer be ready, so all parts are checked once more before sending.
      const auto ready = [&](const Part& part) { return is_ready(part.item); };
      while (ready_parts_ < parts.size() && ready(parts[ready_parts_])) ++ready_parts_;
      if (ready_parts_ < parts.size() || !std::all_of(parts.begin(), parts.end(), ready)) break;
      send(buckets_[started_], weight_of, false);
    }
    comm_.finish_sums(false);
  }

  /// Sums weight_of(item)·tensor over ranks. A tensor of weight zero is not read. With `together`,
  /// all messages are started before any is waited for. If any rank has started a message early,
  /// every rank must set `together`. Collective.
  template <class WeightOf>
  void reduce(const WeightOf& weight_of, bool together) {
    if (!together && !buckets_.empty() && buckets_.front().staged_out) {
      return overlap_copies(
          executor_, length(buckets_),
          [&](std::int64_t k) { stage(buckets_[k], pack(buckets_[k], weight_of, true)); },
          [&](std::int64_t k) { comm_.sum(job_of(buckets_[k], nullptr)); },
          [&](std::int64_t k) { receive(buckets_[k]); });
    }
    for (; started_ < length(buckets_); ++started_) send(buckets_[started_], weight_of, !together);
    finish(together);
  }

  std::int64_t started() const { return started_; }

  /// Completes the first `most_started` messages, which are those that any rank has started, and
  /// discards their sums. Does not access the tensors, which may have been freed. Collective.
  void abandon(std::int64_t most_started);

 private:
  struct Bucket {
    Message message;
    const void* direct = nullptr;  ///< points into the tensor if the message needs no packing
    void* sum = nullptr;
    Buffer packed, sum_storage;
    Staging staged_out, staged_in;
    Copier pack;

    std::int64_t own_count(int rank) const {
      return message.shares ? message.shares.of(rank).size() : message.count;
    }
  };

  /// Returns the address of the weighted message. With `may_be_direct`, that may be in a tensor.
  template <class WeightOf>
  const void* pack(Bucket& bucket, const WeightOf& weight_of, bool may_be_direct) {
    const std::vector<Part>& parts = bucket.message.parts;
    if (may_be_direct && bucket.direct != nullptr && weight_of(parts[0].item) == 1)
      return bucket.direct;
    bucket.pack.scale([&](std::int64_t part) { return Scaling{weight_of(parts[part].item)}; });
    bucket.pack.run();
    return bucket.packed.get();
  }

  template <class WeightOf>
  void send(Bucket& bucket, const WeightOf& weight_of, bool wait) {
    transmit(bucket, pack(bucket, weight_of, wait), wait);
  }

  void make_packers(bool for_all, bool overlapping);
  void stage(const Bucket& bucket, const void* from) const;
  static SumOverRanks job_of(const Bucket& bucket, const void* from);
  void transmit(const Bucket& bucket, const void* from, bool wait) const;
  void receive(const Bucket& bucket) const;
  void finish(bool together);

  const Executor& executor_;
  const Comm& comm_;
  std::vector<Tensor> tensors_;
  std::vector<Bucket> buckets_;
  bool allows_weights_ = false;
  std::int64_t started_ = 0;
  std::size_t ready_parts_ = 0;  ///< how many leading parts of the next message were found ready
};

}  // namespace talweg::detail
