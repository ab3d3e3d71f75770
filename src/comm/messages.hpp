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
  EvenShares shares;  ///< the elements that each rank owns, if the message is sharded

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

struct MessageLimits {
  std::int64_t bucket_bytes;                ///< for the tensors that are shorter than this together
  std::int64_t piece_bytes = bucket_bytes;  ///< for a piece of any other tensor

  /// The limits for messages that are divided among `ranks` ranks. Some MPI libraries then take a
  /// round for each rank, so the messages grow until a rank's share is worth a round.
  MessageLimits grown_for(int ranks) const;
};

/// Groups small tensors of the same type and cost into buckets, and splits large tensors into
/// messages of their own. The result depends only on the arguments.
std::vector<Message> plan_messages(const std::vector<MessageItem>& items, MessageLimits limits);

/// Like `plan_messages`, but also divides each message among `ranks` ranks. Their total costs
/// differ by at most that of one element.
std::vector<Message> plan_shards(const std::vector<MessageItem>& items, MessageLimits limits,
                                 int ranks);

}  // namespace talweg::detail
