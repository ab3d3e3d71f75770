#pragma once

// Conversions from Kokkos's Views and execution spaces to Talweg's type-erased ones.

#include <Kokkos_Core.hpp>

#include <talweg/execution.hpp>
#include <talweg/tensor.hpp>

namespace talweg {

namespace detail {

template <class Space>
struct ExecutionAdapter {
  static constexpr bool is_default = std::is_same_v<Space, Kokkos::DefaultExecutionSpace>;
  static_assert(is_default || std::is_same_v<Space, Kokkos::DefaultHostExecutionSpace>,
                "talweg: pass an instance of Kokkos::DefaultExecutionSpace or "
                "Kokkos::DefaultHostExecutionSpace");
};

}  // namespace detail

/// Which processors can read a Kokkos memory space.
template <class MemorySpace>
constexpr Memory memory_of() {
  using Host = Kokkos::DefaultHostExecutionSpace;
  using Device = Kokkos::DefaultExecutionSpace;
  if constexpr (!Kokkos::SpaceAccessibility<Host, MemorySpace>::accessible) {
    return Memory::device;
  } else if constexpr (!std::is_same_v<Host, Device> &&
                       Kokkos::SpaceAccessibility<Device, MemorySpace>::accessible) {
    return Memory::shared;
  } else {
    return Memory::host;
  }
}

/// Lets any Kokkos::View convert to a Tensor.
template <class Data, class... Properties>
struct TensorAdapter<Kokkos::View<Data, Properties...>> {
  using View = Kokkos::View<Data, Properties...>;  ///< any rank, layout and memory space

  /// Returns a Tensor that refers to the View's elements. If the View is managed, the Tensor shares
  /// ownership of its memory.
  static Tensor convert(const View& view) {
    Tensor tensor = borrow(view);
    if (view.use_count() > 0) tensor.owner = std::make_shared<View>(view);
    return tensor;
  }

  /// The same without any ownership.
  static Tensor borrow(const View& view) {
    constexpr int rank = static_cast<int>(View::rank);
    Shape extents = Shape::filled(rank, 0);
    Shape strides = extents;
    if constexpr (rank > 0) {
      for (int axis = 0; axis < rank; ++axis) {
        extents[axis] = static_cast<std::int64_t>(view.extent(axis));
        strides[axis] = static_cast<std::int64_t>(view.stride(axis));
      }
    }
    return {view.data(), extents, strides, memory_of<typename View::memory_space>()};
  }
};

/// A Tensor for the length of one call. It takes no share in a View, and so allocates nothing.
struct TensorRef : Tensor {
  using Tensor::Tensor;

  /// No array.
  TensorRef() = default;

  /// From any Tensor.
  TensorRef(const Tensor& tensor) : Tensor(tensor) {}

  /// From any View.
  template <class Data, class... Properties>
  TensorRef(const Kokkos::View<Data, Properties...>& view)
      : Tensor(TensorAdapter<Kokkos::View<Data, Properties...>>::borrow(view)) {}
};

}  // namespace talweg
