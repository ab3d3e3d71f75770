#include "comm/gradient_reducer.hpp"

namespace talweg::detail {

GradientReducer::GradientReducer(const Executor& executor, const Comm& comm,
                                 const std::vector<Source>& sources, std::int64_t bucket_bytes,
                                 bool gpu_aware)
    : executor_(executor), comm_(comm) {
  std::vector<MessageItem> items;
  for (const Source& source : sources) items.push_back({source.values.type, source.values.size()});
  std::int64_t longest = 0;
  for (Message& message : plan_messages(items, bucket_bytes)) {
    longest = std::max(longest, message.count * size_of(message.type));
    buckets_.push_back(make_bucket(std::move(message), sources));
  }
  if (executor.is_device() && !gpu_aware) staging_.resize(longest);
}

GradientReducer::Bucket GradientReducer::make_bucket(Message message,
                                                     const std::vector<Source>& sources) const {
  Bucket bucket;
  const ScalarType type = message.type;
  const Source& first = sources[message.parts[0].item];
  if (message.parts.size() == 1 && first.gradient && is_row_major(first.gradient)) {
    void* own = advance(first.gradient.data, type, message.parts[0].begin);
    bucket.direct = own;
    if (first.donated) bucket.sum = own;
  }
  if (bucket.sum == nullptr) {
    bucket.storage = executor_.allocate("talweg::bucket", message.count * size_of(type));
    bucket.sum = bucket.storage.get();
  }
  Sweep::Builder segments;
  std::int64_t owner = 0;
  for (const Part& part : message.parts) {
    const Source& source = sources[part.item];
    void* place = advance(bucket.sum, type, part.offset);
    for (const Region& region :
         split_range(source.values.shape, part.begin, part.begin + part.count)) {
      const Tensor to = dense_tensor(place, type, region.extents, executor_.memory());
      segments.add(owner, {to, source.gradient ? slice(source.gradient, region) : to});
      place = advance(place, type, to.size());
    }
    ++owner;
  }
  bucket.pack = Copier(executor_, "talweg::pack_gradients", type, std::move(segments), owner);
  bucket.message = std::move(message);
  return bucket;
}

std::vector<GradientReducer::Result> GradientReducer::results() const {
  std::vector<Result> results;
  for (const Bucket& bucket : buckets_) {
    for (const Part& part : bucket.message.parts) {
      results.push_back({part.item, part.begin, part.begin + part.count,
                         advance(bucket.sum, bucket.message.type, part.offset)});
    }
  }
  return results;
}

void GradientReducer::reduce(const std::vector<double>& weights) {
  for (Bucket& bucket : buckets_) {
    const Message& message = bucket.message;
    const auto weight_of = [&](std::int64_t part) { return weights[message.parts[part].item]; };
    const void* from = bucket.direct;
    if (from == nullptr || weight_of(0) != 1) {
      bucket.pack.scale(weight_of);
      bucket.pack.run();
      from = bucket.sum;
    }
    executor_.fence();
    if (staging_.empty()) {
      comm_.all_reduce(from, bucket.sum, message.count, message.type, Reduce::sum);
    } else {
      const std::int64_t bytes = message.count * size_of(message.type);
      executor_.download(staging_.data(), from, bytes);
      comm_.all_reduce(staging_.data(), staging_.data(), message.count, message.type, Reduce::sum);
      executor_.upload(bucket.sum, staging_.data(), bytes);
    }
  }
  executor_.fence();
}

}  // namespace talweg::detail
