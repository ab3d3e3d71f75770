#pragma once

#include <cstdint>

#include <talweg/talweg.hpp>

namespace example {

using Space = Kokkos::DefaultExecutionSpace;
using Range = Kokkos::RangePolicy<Space, Kokkos::IndexType<std::int64_t>>;

template <class T>
using Matrix = Kokkos::View<T**, Kokkos::LayoutRight, Space>;

}  // namespace example
