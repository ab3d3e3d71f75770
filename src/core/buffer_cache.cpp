#include "core/buffer_cache.hpp"

#include <map>

#include "core/back_ends.hpp"

namespace talweg::detail {
namespace {

/// The caches last until Kokkos ends.
BufferCache& cache_of_device(std::size_t device) {
  static std::mutex mutex;
  static auto& caches = *new std::map<std::size_t, BufferCache>;
  const std::lock_guard lock(mutex);
  if (caches.empty()) Kokkos::push_finalize_hook([] { caches.clear(); });
  return caches[device];
}

}  // namespace

BufferCache::Lease::Lease(const Execution& execution) : executor_(execution) {
  if (!executor_.is_device()) return;
  BufferCache& cache = cache_of_device(device_of(execution.as<DeviceSpace>()));
  lock_ = std::unique_lock(cache.mutex_);
  for (Shelf& shelf : cache.shelves_) shelf.next = 0;
  executor_ = Executor(execution, &cache);
}

Buffer BufferCache::take(bool pinned, std::int64_t bytes,
                         const std::function<Buffer(std::int64_t)>& allocate) {
  Shelf& shelf = shelves_[pinned ? 1 : 0];
  if (shelf.next == shelf.buffers.size()) shelf.buffers.emplace_back();
  Kept& kept = shelf.buffers[shelf.next++];
  if (kept.bytes < bytes) kept = {allocate(2 * bytes), 2 * bytes};
  return kept.buffer;
}

}  // namespace talweg::detail
