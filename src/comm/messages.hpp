#pragma once

#include <cstdint>
#include <vector>

#include <talweg/tensor.hpp>

namespace talweg::detail {

/// Consecutive elements, in row-major order, of the tensor numbered `item`.
struct Part {
  std::int64_t item;
  std::int64_t begin;
  std::int64_t count;
  std::int64_t offset;  ///< in its message
};

/// What travels in one collective call.
struct Message {
  ScalarType type;
  std::int64_t count = 0;
  std::vector<Part> parts;
};

struct MessageItem {
  ScalarType type;
  std::int64_t size;
};

/// Gathers small tensors of one type into buckets of at most `bucket_bytes`, and cuts large ones
/// into messages of their own. The result depends on nothing but the arguments.
std::vector<Message> plan_messages(const std::vector<MessageItem>& items,
                                   std::int64_t bucket_bytes);

}  // namespace talweg::detail
