#pragma once

#include <cstdint>
#include <vector>

#include "comm/comm.hpp"

namespace talweg::detail {

/// Consecutive elements, in row-major order, of the tensor numbered `item`.
struct Part {
  std::int64_t item;
  std::int64_t begin;
  std::int64_t count;
  std::int64_t offset;  ///< where the part starts in its message, in elements

  Interval interval() const { return {begin, begin + count}; }
};

/// The tensor parts that are sent together in one collective call.
struct Message {
  ScalarType type;
  std::int64_t count = 0;
  std::vector<Part> parts;
  /// The range of elements that each rank owns; empty unless the message is sharded.
  Offsets shares;

  /// The parts that `rank` owns, with offsets from the start of its share.
  std::vector<Part> parts_of(int rank) const;
};

/// What message planning needs to know about one tensor.
struct MessageItem {
  ScalarType type;
  std::int64_t size;
  /// The cost of owning one element; all items in a message have the same cost.
  std::int64_t cost = 0;
};

/// Groups small tensors of the same type and cost into buckets of at most `bucket_bytes`, and
/// splits large tensors into messages of their own. The result depends only on the arguments.
std::vector<Message> plan_messages(const std::vector<MessageItem>& items,
                                   std::int64_t bucket_bytes);

/// Like `plan_messages`, but also divides each message among `ranks` ranks so that their total
/// costs are balanced.
std::vector<Message> plan_shards(const std::vector<MessageItem>& items, std::int64_t bucket_bytes,
                                 int ranks);

}  // namespace talweg::detail
