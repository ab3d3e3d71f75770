#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <talweg/execution.hpp>
#include <talweg/tensor.hpp>

namespace talweg::detail {

/// A pointer that only kernels may dereference, because it may point to device memory.
template <class T>
class DevicePointer {
 public:
  DevicePointer() = default;
  explicit DevicePointer(T* address) : address_(address) {}

  KOKKOS_FORCEINLINE_FUNCTION T& operator[](std::int64_t index) const { return address_[index]; }

 private:
  T* address_ = nullptr;
};

/// Uninitialized memory, which is freed when the last copy of the Buffer is destroyed.
using Buffer = std::shared_ptr<void>;

/// What this thread has asked of devices so far. Calls of the vendors' libraries are not counted.
struct DeviceCounts {
  std::int64_t launches = 0, waits = 0, copies = 0, allocations = 0;
  std::int64_t bytes_up = 0, bytes_down = 0;

  /// The counts for `work` alone.
  static DeviceCounts of(const std::function<void()>& work);
};

DeviceCounts& device_counts();

/// Uninitialized host memory that starts on a cache line.
Buffer allocate_on_host(std::int64_t bytes);

/// Whether Kokkos starts a device, or TALWEG_TEST_DEVICE asks for a stand-in.
bool has_device();

class BufferCache;

/// Performs allocations, copies and fences on the caller's execution-space instance. Kernel
/// launches are in core/launch.hpp, so that only files with kernels have to compile Kokkos.
class Executor {
 public:
  /// With a `cache`, all memory comes from there.
  explicit Executor(Execution execution, BufferCache* cache = nullptr);

  /// Whether kernels take their GPU code paths, in which case the host must not touch their memory.
  /// TALWEG_TEST_DEVICE=1 turns this on for a host back end, to run that code without a GPU.
  bool is_device() const { return is_device_; }

  /// Whether this executor uses core/mock_device.hpp, which TALWEG_TEST_DEVICE=strict selects.
  bool is_mock() const { return is_mock_; }

  /// Whether it was made from `calling_thread`, and so must not call Kokkos.
  bool is_alone() const { return execution_.instance_ == nullptr; }

  /// The kind of memory that this executor allocates.
  Memory memory() const { return memory_; }

  int concurrency() const { return concurrency_; }
  int team_size() const { return team_size_; }
  const Execution& execution() const { return execution_; }

  /// Throws unless kernels can reach `tensor` and it passes check_tensor.
  void check_reachable(const Tensor& tensor, std::string_view what) const;

  Buffer allocate(const std::string& label, std::int64_t bytes) const;

  /// A row-major tensor that owns its memory.
  Tensor allocate(const std::string& label, ScalarType type, const Shape& shape) const;

  /// Host memory that copies reach at full speed, and without blocking the host.
  Buffer allocate_pinned(const std::string& label, std::int64_t bytes) const;

  /// Queues a copy of a few coefficients from host memory. The source may change at once, because
  /// the bytes travel through a pinned buffer. This waits only when that buffer is full.
  void send(void* to, const void* from, std::int64_t bytes) const;

  /// Queues a copy from host memory. The source must stay unchanged until the next fence.
  void upload(void* to, const void* from, std::int64_t bytes) const;

  /// Queues a copy to the host, which is complete after the next fence.
  void start_download(void* to, const void* from, std::int64_t bytes) const;

  /// Copies to the host after all queued work, and waits.
  void download(void* to, const void* from, std::int64_t bytes) const;

  /// Waits for the work queued on this execution-space instance, and on no other.
  void fence() const;

  /// The number of fences so far on a device. Once it has grown, all earlier work is complete.
  std::int64_t fences() const { return queue_ ? queue_->fences : 0; }

 private:
  /// What the host knows of a device's queue.
  struct Queue {
    std::int64_t fences = 0;
    Buffer outbox;  ///< holds what `send` has queued since the last fence
    std::int64_t capacity = 0, used = 0;
  };

  Buffer allocate_anew(const std::string& label, std::int64_t bytes, bool pinned) const;
  bool copies_directly(void* to, const void* from, std::int64_t bytes) const;

  Execution execution_;
  Memory memory_ = Memory::host;
  bool is_device_ = false;
  bool is_mock_ = false;
  int concurrency_ = 1;
  int team_size_ = 1;
  BufferCache* cache_;
  std::shared_ptr<Queue> queue_;  ///< null on the host
};

}  // namespace talweg::detail
