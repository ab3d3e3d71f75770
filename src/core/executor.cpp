#include "core/executor.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <utility>

#include <talweg/kokkos.hpp>

#include "core/buffer_cache.hpp"
#include "core/errors.hpp"
#include "core/launch.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {
namespace {

template <class Byte, class MemorySpace>
using Bytes = Kokkos::View<Byte*, MemorySpace, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;

template <class To, class From, class Space>
void copy_bytes(const Space& space, void* to, const void* from, std::int64_t bytes) {
  const auto count = static_cast<std::size_t>(bytes);
  if (count == 0) return;
  Kokkos::deep_copy(space, Bytes<char, To>(static_cast<char*>(to), count),
                    Bytes<const char, From>(static_cast<const char*>(from), count));
}

/// Owns memory on behalf of a Buffer.
template <class Space, class MemorySpace>
class Allocation {
 public:
  Allocation(const Space& space, const std::string& label, std::int64_t bytes)
      : memory_(memory_space_for<MemorySpace>(space)),
        view_(Kokkos::view_alloc(space, memory_, Kokkos::WithoutInitializing, label),
              static_cast<std::size_t>(bytes)) {
    if (!freeing_waits) space_ = space;
  }

  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  ~Allocation() {
    if (space_) fence_instance(*space_, "talweg::free");
  }

  void* data() const { return view_.data(); }

 private:
  MemorySpace memory_;
  Kokkos::View<char*, Kokkos::Device<Space, MemorySpace>> view_;
  std::optional<Space> space_;
};

template <class MemorySpace, class Space>
Buffer allocate_in(const Space& space, const std::string& label, std::int64_t bytes) {
  try {
    const auto owner = std::make_shared<Allocation<Space, MemorySpace>>(space, label, bytes);
    return {owner, owner->data()};
  } catch (const std::exception&) {
    fail(ErrorCode::out_of_memory, "cannot allocate ", bytes, " bytes for ", label);
  }
}

/// Linux hands out memory several times faster in huge pages, but often only if it is asked to.
void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] std::int64_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::size_t huge_page = 1 << 21;
  auto rest = static_cast<std::size_t>(bytes);
  if (std::align(huge_page, 2 * huge_page, data, rest) != nullptr)
    ::madvise(data, rest / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

std::string_view device_test() {
  const char* value = std::getenv("TALWEG_TEST_DEVICE");
  return value != nullptr ? value : "";
}

}  // namespace

Execution calling_thread() { return {}; }

Buffer allocate_on_host(std::int64_t bytes) {
  void* memory = std::aligned_alloc(64, static_cast<std::size_t>(divide_up(bytes + 1, 64) * 64));
  if (memory == nullptr) fail(ErrorCode::out_of_memory, "cannot allocate ", bytes, " host bytes");
  return {memory, [](void* address) { std::free(address); }};
}

bool has_device() {
  return !std::is_same_v<DeviceSpace, HostSpace> || device_test() == "strict" ||
         device_test() == "1";
}

DeviceCounts& device_counts() {
  thread_local DeviceCounts counts;
  return counts;
}

DeviceCounts DeviceCounts::of(const std::function<void()>& work) {
  device_counts() = {};
  work();
  return device_counts();
}

Executor::Executor(Execution execution, BufferCache* cache)
    : execution_(std::move(execution)), cache_(cache) {
  if (is_alone()) return;
  if (!Kokkos::is_initialized()) {
    fail(ErrorCode::unavailable, "Kokkos is not running; call Kokkos::initialize first");
  }
  with_space(*this, [&](const auto& space) {
    using Space = std::decay_t<decltype(space)>;
    memory_ = memory_of<typename Space::memory_space>();
    concurrency_ = space.concurrency();
    is_device_ = !std::is_same_v<Space, HostSpace>;
  });
  if (std::is_same_v<DeviceSpace, HostSpace>) {
    is_mock_ = device_test() == "strict";
    is_device_ = has_device();
    if (is_mock_) memory_ = Memory::device;
  }
  if (!is_device_) return;
  team_size_ = team_size_on(execution_.as<DeviceSpace>());
  queue_ = std::make_shared<Queue>();
}

void Executor::check_reachable(const Tensor& tensor, std::string_view what) const {
  check_tensor(tensor, what);
  const Memory own = memory_ == Memory::host ? Memory::host : Memory::device;
  if (tensor.memory != own && tensor.memory != Memory::shared && !is_mock_) {
    const bool on_host = own == Memory::host;
    fail(ErrorCode::invalid_argument, what, " is in ", on_host ? "device" : "host",
         " memory, but the execution space works on ", on_host ? "host" : "device",
         " memory; copy it there, or pass the other execution space");
  }
}

Buffer Executor::allocate_anew(const std::string& label, std::int64_t bytes, bool pinned) const {
  if (is_device_) ++device_counts().allocations;
  if (is_mock_) return pinned ? mock_device::allocate_pinned(bytes) : mock_device::allocate(bytes);
  if (pinned && is_device_)
    return allocate_in<PinnedMemory>(execution_.as<DeviceSpace>(), label, bytes);
  Buffer buffer;
  if (is_alone()) {
    buffer = allocate_on_host(bytes);
  } else {
    with_space(*this, [&](const auto& space) {
      using Own = typename std::decay_t<decltype(space)>::memory_space;
      buffer = allocate_in<Own>(space, label, bytes);
    });
  }
  if (memory_ == Memory::host) prefer_huge_pages(buffer.get(), bytes);
  return buffer;
}

Buffer Executor::allocate(const std::string& label, std::int64_t bytes) const {
  if (bytes == 0) return {};
  const auto make = [&](std::int64_t size) { return allocate_anew(label, size, false); };
  return cache_ != nullptr ? cache_->take(false, bytes, make) : make(bytes);
}

Buffer Executor::allocate_pinned(const std::string& label, std::int64_t bytes) const {
  if (bytes == 0) return {};
  const auto make = [&](std::int64_t size) { return allocate_anew(label, size, true); };
  return cache_ != nullptr ? cache_->take(true, bytes, make) : make(bytes);
}

Tensor Executor::allocate(const std::string& label, ScalarType type, const Shape& shape) const {
  const Buffer buffer = allocate(label, shape.count() * size_of(type));
  Tensor tensor = dense_tensor(buffer.get(), type, shape, memory_);
  tensor.owner = buffer;
  return tensor;
}

// On a host executor or the mock device, makes the copy with memcpy and returns true. This avoids
// Kokkos::deep_copy, which builds strings and so allocates.
bool Executor::copies_directly(void* to, const void* from, std::int64_t bytes) const {
  if (is_mock_ && bytes > 0)
    mock_device::enqueue([=] { std::memcpy(to, from, static_cast<std::size_t>(bytes)); });
  if (is_mock_) return true;
  if (is_device_) return false;
  fence();
  if (bytes > 0) std::memcpy(to, from, static_cast<std::size_t>(bytes));
  return true;
}

void Executor::upload(void* to, const void* from, std::int64_t bytes) const {
  if (is_device_ && bytes > 0) {
    ++device_counts().copies;
    device_counts().bytes_up += bytes;
  }
  if (copies_directly(to, from, bytes)) return;
  copy_bytes<DeviceSpace::memory_space, Kokkos::HostSpace>(execution_.as<DeviceSpace>(), to, from,
                                                           bytes);
}

void Executor::send(void* to, const void* from, std::int64_t bytes) const {
  if (!is_device_ || bytes == 0) return upload(to, from, bytes);
  // A caller that never waits can queue at least this many copies before the outbox is full.
  constexpr std::int64_t copies_ahead = 16;
  constexpr std::int64_t least_capacity = 1 << 18;
  Queue& queue = *queue_;
  const std::int64_t room = divide_up(bytes, 16) * 16;
  const bool is_too_small = copies_ahead * room > queue.capacity;
  if (queue.used > 0 && (is_too_small || queue.used + room > queue.capacity)) fence();
  if (is_too_small) {
    const std::int64_t capacity = std::max(2 * copies_ahead * room, least_capacity);
    queue.outbox = allocate_pinned("talweg::outbox", capacity);
    queue.capacity = capacity;
  }
  void* place = static_cast<std::byte*>(queue.outbox.get()) + queue.used;
  std::memcpy(place, from, static_cast<std::size_t>(bytes));
  queue.used += room;
  upload(to, place, bytes);
}

void Executor::start_download(void* to, const void* from, std::int64_t bytes) const {
  if (is_device_ && bytes > 0) {
    ++device_counts().copies;
    device_counts().bytes_down += bytes;
  }
  if (copies_directly(to, from, bytes)) return;
  copy_bytes<Kokkos::HostSpace, DeviceSpace::memory_space>(execution_.as<DeviceSpace>(), to, from,
                                                           bytes);
}

void Executor::download(void* to, const void* from, std::int64_t bytes) const {
  start_download(to, from, bytes);
  if (is_device_) fence();
}

void Executor::fence() const {
  static const std::string label = "talweg::fence";
  if (is_alone()) return;
  if (is_mock_) mock_device::drain();
  with_space(*this, [&](const auto& space) { fence_instance(space, label); });
  if (!is_device_) return;
  ++device_counts().waits;
  ++queue_->fences;
  queue_->used = 0;
}

}  // namespace talweg::detail
