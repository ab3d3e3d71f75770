#pragma once

#include <cstdint>
#include <vector>

#include "core/table.hpp"

namespace talweg::detail {

/// The second half of a reduction. A kernel leaves `width` numbers in each of many slots, usually
/// one slot for each tile, and this class combines them in a fixed order. On a device it does so
/// with a kernel of its own, so that only a few numbers travel to the host.
class Partials {
 public:
  enum class Kind { sum, maximum };

  /// The slots [first, end), which count towards the result of `owner`.
  struct Group {
    std::int64_t first, end, owner;
  };

  Partials() = default;

  /// The groups must be in the order of their slots.
  Partials(const Executor& executor, Kind kind, std::vector<Group> groups, std::int64_t owners,
           int width);

  /// Number k of a slot belongs at slot·width + k.
  DevicePointer<double> output() const { return DevicePointer<double>(slots_); }

  /// Queues the work on the first `count` numbers of each slot, after the kernel that writes them.
  void request(int count);

  /// Waits for that work.
  void wait();

  /// An owner's result, after `wait`. It is 0 for an owner without slots.
  double of(std::int64_t owner, int k) const { return results_[owner * width_ + k]; }

 private:
  const Executor* executor_ = nullptr;
  Kind kind_ = Kind::sum;
  int width_ = 0, count_ = 0;
  Table<Group> groups_;
  Buffer device_slots_;
  Results<double> found_;  ///< by group on a device; on the host, the slots themselves
  double* slots_ = nullptr;
  std::vector<double> results_;
};

}  // namespace talweg::detail
