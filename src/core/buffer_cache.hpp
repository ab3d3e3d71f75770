#pragma once

#include <array>
#include <functional>
#include <mutex>
#include <vector>

#include "core/executor.hpp"

namespace talweg::detail {

/// Keeps the buffers of a call that has no object to keep them in, so that the next such call finds
/// them again. On a GPU, allocating and freeing take longer than a small update does.
///
/// A call's k-th allocation gets the k-th buffer, which grows if it has to.
class BufferCache {
 public:
  /// An Executor that takes its memory from the cache of its device, and has that cache to itself
  /// for as long as it lives. On the host, where tables need no buffers, it is a plain Executor.
  /// The caller must fence after its last launch.
  class Lease {
   public:
    explicit Lease(const Execution& execution);
    const Executor& executor() const { return executor_; }

   private:
    std::unique_lock<std::mutex> lock_;
    Executor executor_;
  };

  Buffer take(bool pinned, std::int64_t bytes, const std::function<Buffer(std::int64_t)>& allocate);

 private:
  struct Kept {
    Buffer buffer;
    std::int64_t bytes = 0;
  };

  struct Shelf {
    std::vector<Kept> buffers;
    std::size_t next = 0;
  };

  std::mutex mutex_;
  std::array<Shelf, 2> shelves_;  ///< of device memory, and of pinned memory
};

}  // namespace talweg::detail
