#include "comm/messages.hpp"

#include <algorithm>
#include <map>

#include "core/tensors.hpp"

namespace talweg::detail {

std::vector<Message> plan_messages(const std::vector<MessageItem>& items,
                                   std::int64_t bucket_bytes) {
  std::vector<Message> messages;
  std::map<ScalarType, std::size_t> open;
  std::int64_t index = -1;
  for (const auto& [type, size] : items) {
    ++index;
    const std::int64_t capacity = bucket_bytes / size_of(type);
    if (size >= capacity) {
      for (std::int64_t begin = 0; begin < size; begin += capacity) {
        const std::int64_t count = std::min(capacity, size - begin);
        messages.push_back({type, count, {{index, begin, count, 0}}});
      }
    } else if (size > 0) {
      if (open.count(type) == 0 || messages[open[type]].count + size > capacity) {
        open[type] = messages.size();
        messages.push_back({type, 0, {}});
      }
      Message& bucket = messages[open[type]];
      bucket.parts.push_back({index, 0, size, bucket.count});
      bucket.count += size;
    }
  }
  return messages;
}

}  // namespace talweg::detail
