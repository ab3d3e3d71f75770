#pragma once

#include <cstdint>

#include "core/table.hpp"

namespace talweg::detail {

/// What a kernel sees of Operations.
template <class Op>
struct OperationsView {
  DevicePointer<const std::int32_t> choices;
  DevicePointer<const Op> distinct;

  /// Null if the owner's segments are to be passed over.
  KOKKOS_FORCEINLINE_FUNCTION const Op* of(std::int32_t owner) const {
    return choices[owner] < 0 ? nullptr : &distinct[choices[owner]];
  }
};

/// For each owner in a Sweep, the operation on its elements: a functor with its coefficients.
/// It is refilled for each launch, without allocating.
template <class Op>
class Operations {
 public:
  /// Takes one call for each owner, in order.
  class Writer {
   public:
    void skip() { *choice_++ = -1; }

    void add(const Op& op) {
      distinct_[count_] = op;
      *choice_++ = count_++;
    }

    /// Shares the operation last added.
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

  /// Calls `write` with a Writer, and shows the result to later kernels.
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
