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
  std::int64_t offset;  ///< in its message

  Interval interval() const { return {begin, begin + count}; }
};

/// What travels in one collective call.
struct Message {
  ScalarType type;
  std::int64_t count = 0;
  std::vector<Part> parts;
  Offsets shares;  ///< if it is sharded: the elements that each rank owns

  /// The parts that `rank` owns, with offsets from the start of its share.
  std::vector<Part> parts_of(int rank) const;
};

struct MessageItem {
  ScalarType type;
  std::int64_t size;
  std::int64_t cost = 0;  ///< of owning one element; a message has items of one cost
};

/// Gathers small tensors of one type into buckets of at most `bucket_bytes`, and cuts large ones
/// into messages of their own. The result depends on nothing but the arguments.
std::vector<Message> plan_messages(const std::vector<MessageItem>& items,
                                   std::int64_t bucket_bytes);

/// The same, with each message shared out so that `ranks` ranks bear equal costs.
std::vector<Message> plan_shards(const std::vector<MessageItem>& items, std::int64_t bucket_bytes,
                                 int ranks);

}  // namespace talweg::detail
