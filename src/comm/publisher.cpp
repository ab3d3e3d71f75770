#include "comm/publisher.hpp"

namespace talweg::detail {

Publisher::Publisher(const Executor& executor, const Comm& comm, const std::vector<Tensor>& tensors,
                     const std::vector<Message>& sharded, bool gpu_aware)
    : executor_(executor), comm_(comm), offsets_(comm.size() + 1) {
  const std::int64_t longest = longest_bytes(sharded);
  for (std::size_t k = 0; k < std::min(stagings_.size(), sharded.size()) && !gpu_aware; ++k)
    stagings_[k] = {executor, longest};
  std::int64_t longest_packed = 0;
  for (const Message& message : sharded) {
    if (in_place(message, tensors) == nullptr)
      longest_packed = std::max(longest_packed, message.count * size_of(message.type));
  }
  scratch_ = executor.allocate("talweg::scratch", longest_packed);
  for (const Message& message : sharded) {
    SharedMessage& shared = messages_.emplace_back(
        SharedMessage{message.type, message.shares, in_place(message, tensors), {}, {}});
    if (shared.data != nullptr) continue;
    shared.data = scratch_.get();
    shared.pack = make_packer(executor, message.parts_of(comm.rank()), tensors, message.type,
                              advance(shared.data, message.type, message.shares.start(comm.rank())),
                              Direction::into_buffer);
    shared.unpack = make_packer(executor, message.parts, tensors, message.type, shared.data,
                                Direction::out_of_buffer);
  }
}

const Offsets& Publisher::offsets_of(const SharedMessage& shared) {
  for (int rank = 0; rank <= comm_.size(); ++rank) offsets_[rank] = shared.shares.start(rank);
  return offsets_;
}

void Publisher::run() {
  const auto is_packed = [&](const SharedMessage& shared) { return shared.data == scratch_.get(); };
  if (!stagings_[0]) {
    for (const SharedMessage& shared : messages_) {
      if (is_packed(shared)) shared.pack.run();
      gather_shares(executor_, comm_, shared.data, offsets_of(shared), shared.type, {});
      if (is_packed(shared)) shared.unpack.run();
    }
    return;
  }
  const auto copy_out = [&](std::int64_t k) {
    const SharedMessage& shared = messages_[k];
    if (is_packed(shared)) shared.pack.run();
    stage_own_share(executor_, comm_, shared.data, offsets_of(shared), shared.type,
                    stagings_[k % 2]);
  };
  const auto gather = [&](std::int64_t k) {
    comm_.all_gather(stagings_[k % 2].data(), offsets_of(messages_[k]), messages_[k].type);
  };
  const auto copy_in = [&](std::int64_t k) {
    const SharedMessage& shared = messages_[k];
    executor_.upload(shared.data, stagings_[k % 2].data(),
                     shared.shares.count * size_of(shared.type));
    if (is_packed(shared)) shared.unpack.run();
  };
  overlap_copies(executor_, length(messages_), copy_out, gather, copy_in);
}

}  // namespace talweg::detail
