#pragma once

#include <cstdint>
#include <utility>

#include "core/table.hpp"

namespace talweg::detail {

/// The view of an Operations object that a kernel captures.
template <class Op>
struct OperationsView {
  /// The first operation travels with the kernel's arguments. Usually it is the only one.
  Op first;
  bool is_uniform;                            ///< whether every owner has the first operation
  DevicePointer<const std::int32_t> choices;  ///< otherwise an index into `distinct`, or -1
  DevicePointer<const Op> distinct;

  /// Whether the kernel is to skip the owner's segments.
  KOKKOS_FORCEINLINE_FUNCTION bool skips(std::int32_t owner) const {
    return !is_uniform && choices[owner] < 0;
  }

  /// The operation of an owner that is not skipped.
  KOKKOS_FORCEINLINE_FUNCTION Op of(std::int32_t owner) const {
    if (is_uniform || choices[owner] == 0) return first;
    return distinct[choices[owner]];
  }
};

/// Holds, for each owner in a Sweep, the operation to apply to that owner's elements: a functor
/// with its coefficients. The table can be refilled before each launch, without allocating and
/// without waiting for a device.
template <class Op>
class Operations {
 public:
  /// Fills the table. Call exactly one of `skip`, `add` and `repeat` for each owner, in order.
  class Writer {
   public:
    void skip() { choose(-1); }

    void add(const Op& op) {
      distinct_[count_] = op;
      choose(count_++);
    }

    /// Gives this owner the operation that was added last.
    void repeat() { choose(count_ - 1); }

   private:
    friend class Operations;
    Writer(std::int32_t* choices, Op* distinct) : choice_(choices), distinct_(distinct) {}

    void choose(std::int32_t index) {
      is_uniform_ = is_uniform_ && index == 0;
      has_changed_ = has_changed_ || *choice_ != index;
      *choice_++ = index;
    }

    std::int32_t* choice_;
    Op* distinct_;
    std::int32_t count_ = 0;
    bool is_uniform_ = true, has_changed_ = false;
  };

  Operations() = default;

  /// Until the first `fill`, every owner has `op`.
  Operations(const Executor& executor, std::int64_t owners, const Op& op = Op())
      : first_(op),
        choices_(executor, "talweg::operations::choices", owners),
        distinct_(executor, "talweg::operations::coefficients", owners) {}

  /// Calls `write` with a Writer. The result holds for kernels that are launched later.
  template <class Write>
  void fill(const Write& write) {
    const bool was_sent = std::exchange(has_sent_choices_, false);  // in case `write` throws
    Writer writer(choices_.edit(), distinct_.edit());
    write(writer);
    is_uniform_ = writer.is_uniform_;
    if (writer.count_ > 0) first_ = distinct_[0];
    if (writer.count_ > 1) distinct_.send(writer.count_);
    if (!is_uniform_ && (writer.has_changed_ || !was_sent)) choices_.send(choices_.size());
    has_sent_choices_ = !is_uniform_;
  }

  OperationsView<Op> view() const {
    return {first_, is_uniform_, choices_.input(), distinct_.input()};
  }

 private:
  Op first_{};
  bool is_uniform_ = true, has_sent_choices_ = false;
  Table<std::int32_t> choices_;
  Table<Op> distinct_;
};

}  // namespace talweg::detail
