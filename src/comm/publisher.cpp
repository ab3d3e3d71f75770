#include "comm/publisher.hpp"

#include "comm/staged.hpp"

namespace talweg::detail {

Publisher::Publisher(const Executor& executor, const Comm& comm, const std::vector<Tensor>& tensors,
                     const std::vector<Message>& sharded, bool gpu_aware)
    : executor_(executor), comm_(comm) {
  const std::int64_t longest = longest_bytes(sharded);
  if (executor.is_device() && !gpu_aware) staging_.resize(longest);
  for (const Message& message : sharded) {
    SharedMessage& shared = messages_.emplace_back(
        SharedMessage{message.type, message.shares, in_place(message, tensors), {}, {}});
    if (shared.data != nullptr) continue;
    if (!scratch_) scratch_ = executor.allocate("talweg::scratch", longest);
    shared.data = scratch_.get();
    shared.pack = make_packer(executor, message.parts_of(comm.rank()), tensors, message.type,
                              advance(shared.data, message.type, message.shares[comm.rank()]),
                              Direction::into_buffer);
    shared.unpack = make_packer(executor, message.parts, tensors, message.type, shared.data,
                                Direction::out_of_buffer);
  }
}

void Publisher::run() {
  for (const SharedMessage& shared : messages_) {
    const bool packed = shared.data == scratch_.get();
    if (packed) shared.pack.run();
    gather_shares(executor_, comm_, shared.data, shared.shares, shared.type, staging_);
    if (packed) shared.unpack.run();
  }
}

}  // namespace talweg::detail
