#pragma once

#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/executor.hpp"
#include "core/tensors.hpp"

namespace talweg::detail {

/// A small array that the host and kernels hand to each other. On a device it has a copy there.
template <class T>
class Table {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Table() = default;

  /// Kernels can read `rows` at once.
  Table(const Executor& executor, const std::string& label, std::vector<T> rows)
      : executor_(&executor), rows_(std::move(rows)) {
    if (!executor.is_device()) return;
    copy_ = executor.allocate(label, bytes(size()));
    upload(size());
    executor.fence();
  }

  Table(const Executor& executor, const std::string& label, std::int64_t size, const T& row = T())
      : Table(executor, label, std::vector<T>(static_cast<std::size_t>(size), row)) {}

  std::int64_t size() const { return length(rows_); }
  const T& operator[](std::int64_t row) const { return rows_[static_cast<std::size_t>(row)]; }

  /// The host's rows, once queued work has finished with them. Follow with `upload`.
  T* edit() {
    executor_->fence();
    return rows_.data();
  }

  /// Shows the first `count` rows to later kernels.
  void upload(std::int64_t count) {
    if (copy_) executor_->upload(copy_.get(), rows_.data(), bytes(count));
  }

  /// Waits for what kernels wrote, and shows it to the host.
  void download() { executor_->download(rows_.data(), copy_.get(), copy_ ? bytes(size()) : 0); }

  DevicePointer<const T> input() const {
    return DevicePointer<const T>(copy_ ? static_cast<const T*>(copy_.get()) : rows_.data());
  }

  DevicePointer<T> output() {
    return DevicePointer<T>(copy_ ? static_cast<T*>(copy_.get()) : rows_.data());
  }

 private:
  static std::int64_t bytes(std::int64_t count) {
    return count * static_cast<std::int64_t>(sizeof(T));
  }

  const Executor* executor_ = nullptr;
  std::vector<T> rows_;
  Buffer copy_;
};

}  // namespace talweg::detail
