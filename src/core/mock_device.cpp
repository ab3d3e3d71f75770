#include "core/mock_device.hpp"

#include <sys/mman.h>

#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "core/errors.hpp"

namespace talweg::detail::mock_device {
namespace {

/// All allocations lie in one address range of this size, so that one mprotect call covers them.
constexpr std::size_t capacity = std::size_t{1} << 34U;
constexpr std::size_t alignment = 256;

struct Device {
  char* memory = nullptr;
  std::map<std::size_t, std::size_t> allocations;  ///< maps start offsets to end offsets
  std::vector<std::function<void()>> queue;
  bool is_exposed = false;
};

Device& device() {
  // Never deleted, because arrays may still be freed as the program ends.
  static auto* const one = new Device;
  return *one;
}

void protect(int access) {
  const Device& own = device();
  if (!own.allocations.empty()) mprotect(own.memory, own.allocations.rbegin()->second, access);
}

}  // namespace

std::shared_ptr<void> allocate(std::int64_t bytes) {
  Device& own = device();
  if (own.memory == nullptr) {
    void* range =
        mmap(nullptr, capacity, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED)
      fail(ErrorCode::out_of_memory, "cannot reserve the mock device's memory");
    own.memory = static_cast<char*>(range);
  }
  const std::size_t size = (static_cast<std::size_t>(bytes) / alignment + 1) * alignment;
  std::size_t start = 0;
  for (auto next = own.allocations.begin();
       next != own.allocations.end() && next->first - start < size; ++next)
    start = next->second;
  if (size > capacity - start)
    fail(ErrorCode::out_of_memory, "cannot allocate ", bytes, " bytes on the mock device");
  own.allocations[start] = start + size;
  if (own.is_exposed) protect(PROT_READ | PROT_WRITE);
  char* address = own.memory + start;
  enqueue([=] { std::memset(address, 0xff, size); });
  return {address, [start](void*) {
            drain();
            device().allocations.erase(start);
          }};
}

std::shared_ptr<void> allocate_pinned(std::int64_t bytes) {
  return {new std::byte[bytes], [](void* address) {
            drain();
            delete[] static_cast<std::byte*>(address);
          }};
}

Exposure::Exposure() {
  device().is_exposed = true;
  protect(PROT_READ | PROT_WRITE);
}

Exposure::~Exposure() {
  device().is_exposed = false;
  if (device().memory != nullptr) mprotect(device().memory, capacity, PROT_NONE);
}

void enqueue(std::function<void()> work) { device().queue.push_back(std::move(work)); }

void drain() {
  Device& own = device();
  if (own.queue.empty()) return;
  protect(PROT_READ | PROT_WRITE);
  for (const auto& work : std::exchange(own.queue, {})) work();
  if (!own.is_exposed) protect(PROT_NONE);
}

}  // namespace talweg::detail::mock_device
