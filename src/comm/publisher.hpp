#pragma once

#include <array>
#include <vector>

#include "comm/packing.hpp"
#include "comm/staged.hpp"

namespace talweg::detail {

/// Allgathers sharded tensors: after each rank has updated its own share, `run` gives every rank
/// the complete tensors.
class Publisher {
 public:
  Publisher(const Executor& executor, const Comm& comm, const std::vector<Tensor>& tensors,
            const std::vector<Message>& sharded, bool gpu_aware);

  /// Collective.
  void run();

 private:
  struct SharedMessage {
    ScalarType type;
    EvenShares shares;
    void* data;  ///< points into the tensor if no packing is needed, else to the scratch buffer
    Copier pack, unpack;
  };

  /// The result is valid until the next call.
  const Offsets& offsets_of(const SharedMessage& shared);

  const Executor& executor_;
  const Comm& comm_;
  Offsets offsets_;
  Buffer scratch_;
  std::array<Staging, 2> stagings_;  ///< messages take them in turns
  std::vector<SharedMessage> messages_;
};

}  // namespace talweg::detail
