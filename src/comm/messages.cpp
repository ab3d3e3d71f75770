#include "comm/messages.hpp"

#include <algorithm>
#include <map>

namespace talweg::detail {

MessageLimits MessageLimits::grown_for(int ranks) const {
  constexpr std::int64_t share_bytes = 64 << 10;
  // A bucket is copied into two buffers, while a piece is mostly sent from where it lies.
  constexpr std::int64_t longest_bucket = 12 << 20;
  constexpr std::int64_t longest_piece = 1 << 30;
  return {std::max(bucket_bytes, std::min(ranks * share_bytes, longest_bucket)),
          std::max(piece_bytes, std::min(ranks * share_bytes, longest_piece))};
}

std::vector<Message> plan_messages(const std::vector<MessageItem>& items, MessageLimits limits) {
  std::vector<Message> messages;
  std::map<std::pair<ScalarType, std::int64_t>, std::size_t> open;
  std::int64_t index = -1;
  for (const auto& [type, size, cost] : items) {
    ++index;
    const std::int64_t capacity = limits.bucket_bytes / size_of(type);
    if (size >= capacity) {
      const std::int64_t piece = limits.piece_bytes / size_of(type);
      for (std::int64_t begin = 0; begin < size; begin += piece) {
        const std::int64_t count = std::min(piece, size - begin);
        messages.push_back({type, count, {{index, begin, count, 0}}, {}});
      }
    } else if (size > 0) {
      if (open.count({type, cost}) == 0 || messages[open[{type, cost}]].count + size > capacity) {
        open[{type, cost}] = messages.size();
        messages.push_back({type, 0, {}, {}});
      }
      Message& bucket = messages[open[{type, cost}]];
      bucket.parts.push_back({index, 0, size, bucket.count});
      bucket.count += size;
    }
  }
  return messages;
}

std::vector<Message> plan_shards(const std::vector<MessageItem>& items, MessageLimits limits,
                                 int ranks) {
  std::vector<Message> messages = plan_messages(items, limits);
  // The elements that are left over are dealt to the ranks in turn, the costliest first.
  std::multimap<std::int64_t, Message*, std::greater<>> by_cost;
  for (Message& message : messages) by_cost.emplace(items[message.parts[0].item].cost, &message);
  int next = 0;
  for (const auto& [cost, message] : by_cost) {
    message->shares = {message->count, ranks, next};
    next = static_cast<int>((next + message->count) % ranks);
  }
  return messages;
}

std::vector<Part> Message::parts_of(int rank) const {
  if (!shares) return parts;
  const Interval share = shares.of(rank);
  std::vector<Part> own;
  for (const Part& part : parts) {
    const std::int64_t from = std::max(part.offset, share.begin);
    const std::int64_t to = std::min(part.offset + part.count, share.end);
    if (from < to)
      own.push_back({part.item, part.begin + from - part.offset, to - from, from - share.begin});
  }
  return own;
}

}  // namespace talweg::detail
