#pragma once

#include <vector>

#include "comm/packing.hpp"

namespace talweg::detail {

/// After each rank has updated its share of some tensors, gives every rank all of them.
class Publisher {
 public:
  Publisher(const Executor& executor, const Comm& comm, const std::vector<Tensor>& tensors,
            const std::vector<Message>& sharded, bool gpu_aware);

  /// Collective.
  void run();

 private:
  struct SharedMessage {
    ScalarType type;
    Offsets shares;
    void* data;  ///< the tensor itself, or the scratch buffer
    Copier pack, unpack;
  };

  const Executor& executor_;
  const Comm& comm_;
  Buffer scratch_;
  std::vector<std::byte> staging_;
  std::vector<SharedMessage> messages_;
};

}  // namespace talweg::detail
