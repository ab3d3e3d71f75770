#pragma once

#include <talweg/distribution.hpp>

#include "core/table.hpp"
#include "kernels/strided.hpp"

namespace talweg::detail {

/// Maps each element of a rank's part of an array to its row-major index in the global array.
class Numbering {
 public:
  /// The form of a Numbering that kernels use.
  struct View {
    Strided layout;  ///< the local extents, with the global strides
    std::uint64_t first;
    bool indexed;
    DevicePointer<const std::int64_t> ids;

    /// The global index of the element whose local row-major index is `local`. It is taken modulo
    /// 2⁶⁴, because an id may be any integer.
    KOKKOS_FORCEINLINE_FUNCTION std::uint64_t operator()(std::int64_t local) const {
      if (!indexed) return first + static_cast<std::uint64_t>(layout.offset(local));
      return static_cast<std::uint64_t>(ids[local / layout.row_size]) * layout.row_size +
             local % layout.row_size;
    }

    /// How many times the global index has wrapped around 2⁶⁴. This happens for ids that have a tag
    /// in their top bits.
    KOKKOS_FORCEINLINE_FUNCTION std::uint64_t lap(std::int64_t local) const {
      if (!indexed) return 0;
      const auto id = static_cast<std::uint64_t>(ids[local / layout.row_size]);
      const std::uint64_t low = (id & 0xffffffffU) * layout.row_size + local % layout.row_size;
      return ((id >> 32U) * layout.row_size + (low >> 32U)) >> 32U;
    }
  };

  /// Throws unless `tensor` can be filled, and `part` fits it.
  Numbering(const Executor& executor, const Tensor& tensor, const Distribution& part);

  /// The shape of the global array. If the array is indexed, the first extent counts only this
  /// rank's rows.
  const Shape& global_shape() const { return global_shape_; }
  const Region& region() const { return region_; }
  bool indexed() const { return indexed_; }

  View view() const;

 private:
  Shape global_shape_;
  Region region_;
  bool indexed_ = false;
  Table<std::int64_t> ids_;
};

}  // namespace talweg::detail
