#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/executor.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {

/// A small array that both the host and kernels use. With a device executor it keeps a second copy
/// in device memory, and `upload` and `download` copy between the two.
template <class T>
class Table {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Table() = default;

  /// Uploads `rows` and waits, so that kernels can read them straight away.
  Table(const Executor& executor, const std::string& label, std::vector<T> rows)
      : executor_(&executor), rows_(std::move(rows)) {
    if (!executor.is_device()) return;
    device_copy_ = executor.allocate(label, bytes(size()));
    upload(size());
    executor.fence();
  }

  Table(const Executor& executor, const std::string& label, std::int64_t size, const T& row = T())
      : Table(executor, label, std::vector<T>(static_cast<std::size_t>(size), row)) {}

  std::int64_t size() const { return length(rows_); }
  const T& operator[](std::int64_t row) const { return rows_[static_cast<std::size_t>(row)]; }

  /// Waits for queued work, and returns the host's copy for writing. Call `upload` afterwards.
  T* edit() {
    executor_->fence();
    return rows_.data();
  }

  /// Makes the first `count` rows of the host's copy visible to kernels that are launched later.
  void upload(std::int64_t count) {
    if (device_copy_) executor_->upload(device_copy_.get(), rows_.data(), bytes(count));
  }

  /// Waits for queued kernels, and makes what they wrote visible in the host's copy.
  void download() {
    executor_->download(rows_.data(), device_copy_.get(), device_copy_ ? bytes(size()) : 0);
  }

  /// The rows, for a kernel to read.
  DevicePointer<const T> input() const {
    return DevicePointer<const T>(device_copy_ ? static_cast<const T*>(device_copy_.get())
                                               : rows_.data());
  }

  /// The rows, for a kernel to write.
  DevicePointer<T> output() {
    return DevicePointer<T>(device_copy_ ? static_cast<T*>(device_copy_.get()) : rows_.data());
  }

 private:
  static std::int64_t bytes(std::int64_t count) {
    return count * static_cast<std::int64_t>(sizeof(T));
  }

  const Executor* executor_ = nullptr;
  std::vector<T> rows_;
  Buffer device_copy_;
};

}  // namespace talweg::detail
