#include "comm/messages.hpp"

#include <algorithm>
#include <map>

#include "comm/planner.hpp"

namespace talweg::detail {

std::vector<Message> plan_messages(const std::vector<MessageItem>& items,
                                   std::int64_t bucket_bytes) {
  std::vector<Message> messages;
  std::map<std::pair<ScalarType, std::int64_t>, std::size_t> open;
  std::int64_t index = -1;
  for (const auto& [type, size, cost] : items) {
    ++index;
    const std::int64_t capacity = bucket_bytes / size_of(type);
    if (size >= capacity) {
      for (std::int64_t begin = 0; begin < size; begin += capacity) {
        const std::int64_t count = std::min(capacity, size - begin);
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

std::vector<Message> plan_shards(const std::vector<MessageItem>& items, std::int64_t bucket_bytes,
                                 int ranks) {
  std::vector<Message> messages = plan_messages(items, bucket_bytes);
  std::vector<Work> work;
  for (const Message& message : messages) {
    work.push_back({message.count, static_cast<double>(items[message.parts[0].item].cost)});
  }
  const std::vector<Allotment> plan = balance_work(work, ranks);
  for (std::size_t i = 0; i < messages.size(); ++i) messages[i].shares = plan[i].offsets(ranks);
  return messages;
}

std::vector<Part> Message::parts_of(int rank) const {
  if (shares.empty()) return parts;
  std::vector<Part> own;
  for (const Part& part : parts) {
    const std::int64_t from = std::max(part.offset, shares[rank]);
    const std::int64_t to = std::min(part.offset + part.count, shares[rank + 1]);
    if (from < to)
      own.push_back({part.item, part.begin + from - part.offset, to - from, from - shares[rank]});
  }
  return own;
}

}  // namespace talweg::detail
