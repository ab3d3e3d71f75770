#include "core/executor.hpp"

#include <cstdlib>
#include <cstring>

#include <talweg/kokkos.hpp>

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

std::string_view device_test() {
  const char* value = std::getenv("TALWEG_TEST_DEVICE");
  return value != nullptr ? value : "";
}

}  // namespace

Executor::Executor(Execution execution) : execution_(std::move(execution)) {
  if (!Kokkos::is_initialized()) {
    fail(ErrorCode::unavailable, "Kokkos is not running; call Kokkos::initialize first");
  }
  with_space(*this, [&](const auto& space) {
    using Space = std::decay_t<decltype(space)>;
    memory_ = memory_of<typename Space::memory_space>();
    concurrency_ = space.concurrency();
    is_device_ = !std::is_same_v<Space, HostSpace>;
  });
  if (!std::is_same_v<DeviceSpace, HostSpace>) return;
  is_mock_ = device_test() == "strict";
  is_device_ = is_mock_ || device_test() == "1";
  if (is_mock_) memory_ = Memory::device;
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

Buffer Executor::allocate(const std::string& label, std::int64_t bytes) const {
  Buffer buffer;
  if (bytes == 0) return buffer;
  if (is_mock_) return mock_device::allocate(bytes);
  with_space(*this, [&](const auto& space) {
    using View = Kokkos::View<char*, typename std::decay_t<decltype(space)>::memory_space>;
    try {
      const auto view =
          std::make_shared<View>(Kokkos::view_alloc(space, Kokkos::WithoutInitializing, label),
                                 static_cast<std::size_t>(bytes));
      buffer = Buffer(view, view->data());
    } catch (const std::exception&) {
      fail(ErrorCode::out_of_memory, "cannot allocate ", bytes, " bytes for ", label);
    }
  });
  return buffer;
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
  if (copies_directly(to, from, bytes)) return;
  with_space(*this, [&](const auto& space) {
    using Own = typename std::decay_t<decltype(space)>::memory_space;
    copy_bytes<Own, Kokkos::HostSpace>(space, to, from, bytes);
  });
}

void Executor::download(void* to, const void* from, std::int64_t bytes) const {
  if (copies_directly(to, from, bytes)) return is_mock_ ? fence() : void();
  with_space(*this, [&](const auto& space) {
    using Own = typename std::decay_t<decltype(space)>::memory_space;
    copy_bytes<Kokkos::HostSpace, Own>(space, to, from, bytes);
  });
  fence();
}

void Executor::fence() const {
  static const std::string label = "talweg::fence";
  if (is_mock_) mock_device::drain();
  with_space(*this, [&](const auto& space) { fence_instance(space, label); });
}

}  // namespace talweg::detail
