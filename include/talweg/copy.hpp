#pragma once

#include <string>

#include <talweg/error.hpp>
#include <talweg/kokkos.hpp>

namespace talweg {

/// Copies between tensors of the same shape and type, in any layouts, and waits for the copy to
/// finish.
void copy(const Execution& execution, const Tensor& to, const Tensor& from);

/// Returns a new View that holds a copy of `tensor`. The View type must have LayoutLeft or
/// LayoutRight, and run-time extents.
template <class View>
View to_view(const Execution& execution, const Tensor& tensor) {
  typename View::array_layout layout;
  for (int axis = 0; axis < static_cast<int>(View::rank); ++axis) {
    layout.dimension[axis] =
        axis < tensor.rank() ? static_cast<std::size_t>(tensor.shape[axis]) : 1;
  }
  View view(Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string("talweg::to_view")),
            layout);
  copy(execution, view, tensor);
  return view;
}

}  // namespace talweg
