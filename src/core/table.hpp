#pragma once

// Small arrays that pass between the host and kernels. With a host executor, each is one plain
// array. With a device executor, it has a second copy in device memory.

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/executor.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {

template <class T>
constexpr std::int64_t bytes_of(std::int64_t count) {
  static_assert(std::is_trivially_copyable_v<T>);
  return count * static_cast<std::int64_t>(sizeof(T));
}

/// An array that the host writes and kernels read. On a device, none of its functions waits.
template <class T>
class Table {
 public:
  Table() = default;

  /// A table with these rows.
  Table(const Executor& executor, const std::string& label, std::vector<T> rows)
      : executor_(&executor), rows_(std::move(rows)) {
    if (!executor.is_device()) return;
    device_copy_ = executor.allocate(label, bytes_of<T>(size()));
    executor.upload(device_copy_.get(), rows_.data(), bytes_of<T>(size()));
  }

  /// A table that is filled through `edit` and `send`.
  Table(const Executor& executor, const std::string& label, std::int64_t size)
      : executor_(&executor), rows_(static_cast<std::size_t>(size)) {
    if (executor.is_device()) device_copy_ = executor.allocate(label, bytes_of<T>(size));
  }

  Table(Table&&) noexcept = default;

  Table& operator=(Table&& other) noexcept {
    device_copy_ = std::move(other.device_copy_);  // first, because it waits for a copy of `rows_`
    rows_ = std::move(other.rows_);
    executor_ = other.executor_;
    return *this;
  }

  std::int64_t size() const { return length(rows_); }
  const T& operator[](std::int64_t row) const { return rows_[static_cast<std::size_t>(row)]; }

  /// The host's copy, for writing. Call `send` afterwards.
  T* edit() {
    if (!executor_->is_device()) executor_->fence();
    return rows_.data();
  }

  /// Makes the first `count` rows of the host's copy visible to kernels that are launched later.
  void send(std::int64_t count) {
    if (device_copy_) executor_->send(device_copy_.get(), rows_.data(), bytes_of<T>(count));
  }

  /// The rows, for a kernel to read.
  DevicePointer<const T> input() const {
    return DevicePointer<const T>(device_copy_ ? static_cast<const T*>(device_copy_.get())
                                               : rows_.data());
  }

 private:
  const Executor* executor_ = nullptr;
  std::vector<T> rows_;
  Buffer device_copy_;
};

/// An array that kernels write and the host reads. Asking for it and waiting for it are separate,
/// so that several can share one wait.
template <class T>
class Results {
 public:
  Results() = default;

  Results(const Executor& executor, const std::string& label, std::int64_t size)
      : executor_(&executor), size_(size) {
    if (executor.is_device()) {
      device_copy_ = executor.allocate(label, bytes_of<T>(size));
      host_copy_ = executor.allocate_pinned(label, bytes_of<T>(size));
    } else {
      const auto rows = std::make_shared<std::vector<T>>(static_cast<std::size_t>(size));
      device_copy_ = host_copy_ = Buffer(rows, rows->data());
    }
  }

  std::int64_t size() const { return size_; }

  /// The rows, for a kernel to write.
  T* output() const { return static_cast<T*>(device_copy_.get()); }

  /// Queues the copy of the first `count` rows, after the kernels that write them.
  void request(std::int64_t count) {
    if (executor_->is_device())
      executor_->start_download(host_copy_.get(), device_copy_.get(), bytes_of<T>(count));
    requested_at_ = executor_->fences();
  }

  /// Waits for that copy, unless something else has waited since it was queued.
  void wait() const {
    if (executor_->fences() == requested_at_) executor_->fence();
  }

  /// A row, after `wait`.
  const T& operator[](std::int64_t row) const {
    return static_cast<const T*>(host_copy_.get())[row];
  }

 private:
  const Executor* executor_ = nullptr;
  std::int64_t size_ = 0;
  std::int64_t requested_at_ = -1;
  Buffer device_copy_, host_copy_;
};

}  // namespace talweg::detail
