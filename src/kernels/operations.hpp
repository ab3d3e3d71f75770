#pragma once

#include <cstdint>

#include "core/table.hpp"

namespace talweg::detail {

/// The view of an Operations object that a kernel captures.
template <class Op>
struct OperationsView {
  DevicePointer<const std::int32_t> choices;  ///< for each owner, an index into `distinct`, or -1
  DevicePointer<const Op> distinct;

  /// The owner's operation, or null if the kernel is to skip the owner's segments.
  KOKKOS_FORCEINLINE_FUNCTION const Op* of(std::int32_t owner) const {
    return choices[owner] < 0 ? nullptr : &distinct[choices[owner]];
  }
};

/// Holds, for each owner in a Sweep, the operation to apply to that owner's elements: a functor
/// with its coefficients. The table can be refilled before each launch without allocating.
template <class Op>
class Operations {
 public:
  /// Fills the table. Call exactly one of `skip`, `add` and `repeat` for each owner, in order.
  class Writer {
   public:
    void skip() { *choice_++ = -1; }

    void add(const Op& op) {
      distinct_[count_] = op;
      *choice_++ = count_++;
    }

    /// Gives this owner the operation that was added last.
    void repeat() { *choice_++ = count_ - 1; }

   private:
    friend class Operations;
    Writer(std::int32_t* choices, Op* distinct) : choice_(choices), distinct_(distinct) {}

    std::int32_t* choice_;
    Op* distinct_;
    std::int32_t count_ = 0;
  };

  Operations() = default;

  /// Until the first `fill`, every owner has `op`.
  Operations(const Executor& executor, std::int64_t owners, const Op& op = Op())
      : choices_(executor, "talweg::operations::choices", owners),
        distinct_(executor, "talweg::operations::coefficients", owners, op) {}

  /// Calls `write` with a Writer, and uploads the result for kernels that are launched later.
  template <class Write>
  void fill(const Write& write) {
    Writer writer(choices_.edit(), distinct_.edit());
    write(writer);
    choices_.upload(choices_.size());
    distinct_.upload(writer.count_);
  }

  OperationsView<Op> view() const { return {choices_.input(), distinct_.input()}; }

 private:
  Table<std::int32_t> choices_;
  Table<Op> distinct_;
};

}  // namespace talweg::detail
