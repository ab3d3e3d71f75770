#include "comm/reducer.hpp"

#include <algorithm>
#include <new>

namespace talweg::detail {

Reducer::Reducer(const Executor& executor, const Comm& comm, Setup setup)
    : executor_(executor), comm_(comm), tensors_(std::move(setup.tensors)) {
  const std::int64_t longest = longest_bytes(setup.messages);
  const bool is_plain =
      !setup.overlapping && std::all_of(setup.messages.begin(), setup.messages.end(),
                                        [](const Message& one) { return !one.shares; });
  const bool is_direct = setup.gpu_aware && (is_plain || comm.takes_device_memory_in_all_sums());
  for (Message& message : setup.messages) {
    Bucket& bucket = buckets_.emplace_back();
    void* own = in_place(message, tensors_);
    bucket.message = std::move(message);
    const ScalarType type = bucket.message.type;
    // With overlapping, the sum must not overwrite the tensor: a message that was started early may
    // have to be sent again.
    if (own != nullptr && setup.donated[bucket.message.parts[0].item] && !bucket.message.shares &&
        !setup.overlapping) {
      bucket.sum = own;
    } else {
      bucket.direct = own;
      // An empty share needs an address too.
      const std::int64_t count = std::max<std::int64_t>(bucket.own_count(comm.rank()), 1);
      bucket.sum_storage = executor.allocate("talweg::bucket", count * size_of(type));
      bucket.sum = bucket.sum_storage.get();
    }
    const std::int64_t bytes = setup.overlapping ? bucket.message.count * size_of(type) : longest;
    if (!setup.overlapping && buckets_.size() > 2) {
      bucket.staged_out = buckets_[buckets_.size() - 3].staged_out;
      bucket.staged_in = buckets_[buckets_.size() - 3].staged_in;
    } else if (!is_direct) {
      bucket.staged_out = {executor, bytes};
      bucket.staged_in = {executor, bytes};
    }
  }
  constexpr std::int64_t worth_deferring = 16 << 20;
  make_packers(!setup.may_defer || setup.overlapping || longest <= worth_deferring,
               setup.overlapping);
}

void Reducer::make_packers(bool for_all, bool overlapping) {
  const auto bytes_of = [&](const Bucket& bucket) {
    const bool is_packed = for_all || bucket.direct == nullptr;
    return is_packed ? bucket.message.count * size_of(bucket.message.type) : 0;
  };
  std::int64_t longest = 0;
  for (const Bucket& bucket : buckets_) longest = std::max(longest, bytes_of(bucket));
  const Buffer shared = executor_.allocate("talweg::scratch", overlapping ? 0 : longest);
  for (Bucket& bucket : buckets_) {
    if (bytes_of(bucket) == 0) continue;
    Buffer packed = overlapping ? executor_.allocate("talweg::scratch", bytes_of(bucket)) : shared;
    bucket.pack = make_packer(executor_, bucket.message.parts, tensors_, bucket.message.type,
                              packed.get(), Direction::into_buffer);
    bucket.packed = std::move(packed);
  }
  allows_weights_ = for_all;
}

void Reducer::allow_weights() {
  executor_.fence();
  make_packers(true, false);
}

Reducer::~Reducer() {
  // MPI may still write to the buffers, and a destructor must not wait for other ranks: leak them.
  if (started_ > 0) static_cast<void>(new (std::nothrow) std::vector<Bucket>(std::move(buckets_)));
}

std::vector<Reducer::Result> Reducer::results() const {
  std::vector<Result> results;
  for (const Bucket& bucket : buckets_) {
    for (const Part& part : bucket.message.parts_of(comm_.rank())) {
      results.push_back(
          {part.item, part.interval(), advance(bucket.sum, bucket.message.type, part.offset)});
    }
  }
  return results;
}

std::vector<std::pair<Copier, std::vector<Part>>> Reducer::unpackers() const {
  std::vector<std::pair<Copier, std::vector<Part>>> made;
  for (const Bucket& bucket : buckets_) {
    const std::vector<Part> parts = bucket.message.parts_of(comm_.rank());
    made.emplace_back(make_packer(executor_, parts, tensors_, bucket.message.type, bucket.sum,
                                  Direction::out_of_buffer),
                      parts);
  }
  return made;
}

void Reducer::stage(const Bucket& bucket, const void* from) const {
  if (!bucket.staged_out) return;
  executor_.start_download(bucket.staged_out.data(), from,
                           bucket.message.count * size_of(bucket.message.type));
}

SumOverRanks Reducer::job_of(const Bucket& bucket, const void* from) {
  const bool is_staged = static_cast<bool>(bucket.staged_out);
  return {is_staged ? bucket.staged_out.data() : from,
          is_staged ? bucket.staged_in.data() : bucket.sum, bucket.message.count,
          bucket.message.type, bucket.message.shares};
}

/// A message is staged here only if it is not waited for, and so overlaps the next one's copy.
void Reducer::transmit(const Bucket& bucket, const void* from, bool wait) const {
  stage(bucket, from);
  executor_.fence();
  wait ? comm_.sum(job_of(bucket, from)) : comm_.start_sum(job_of(bucket, from));
}

void Reducer::receive(const Bucket& bucket) const {
  if (!bucket.staged_in) return;
  executor_.upload(bucket.sum, bucket.staged_in.data(),
                   bucket.own_count(comm_.rank()) * size_of(bucket.message.type));
}

void Reducer::finish(bool together) {
  comm_.finish_sums(true);
  for (std::int64_t i = 0; together && i < started_; ++i) receive(buckets_[i]);
  started_ = 0;
  ready_parts_ = 0;
}

void Reducer::abandon(std::int64_t most_started) {
  // The count may come from another ensemble, which has more messages.
  most_started = std::min(most_started, length(buckets_));
  for (; started_ < most_started; ++started_)
    transmit(buckets_[started_], buckets_[started_].packed.get(), false);
  finish(false);
}

}  // namespace talweg::detail
