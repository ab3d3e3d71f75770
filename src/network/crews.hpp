#pragma once

// A strip of points is the work of one crew: a thread on the host, or a team on a GPU. The passes
// are written once, as a sequence of a crew's loops and products.

#include <cmath>

#include "core/launch.hpp"
#include "kernels/vector_width.hpp"
#include "network/host_products.hpp"

// CUDA compiles the passes for the device with the host's crew too, though it never runs them
// there.
#ifdef __CUDA_ARCH__
#define TALWEG_ON_HOST(...)
#else
#define TALWEG_ON_HOST(...) __VA_ARGS__
#endif

namespace talweg::detail {

struct HostCrew {
  static constexpr bool has_small_cache = true;

  /// Calls `body(row, column)` for each index, in any order.
  template <class Body>
  KOKKOS_FUNCTION void each([[maybe_unused]] int rows, [[maybe_unused]] int columns,
                            [[maybe_unused]] const Body& body) const {
    TALWEG_ON_HOST(loop(rows, columns, body));
  }

  template <class T>
  KOKKOS_FUNCTION void multiply([[maybe_unused]] const StripProduct<T>& product) const {
    TALWEG_ON_HOST(multiply_on_host(product));
  }

  template <class T>
  KOKKOS_FUNCTION void add_dots([[maybe_unused]] const StripDots<T>& dots) const {
    TALWEG_ON_HOST(add_dots_on_host(dots));
  }

 private:
  template <class Body>
  static void loop(std::int64_t rows, std::int64_t columns, const Body& body) {
    run_vectorized([&body, rows, columns] {
      const Body own = body;  // so that no store can change what it has captured
      for (std::int64_t row = 0; row < rows; ++row) {
        TALWEG_INDEPENDENT
        for (std::int64_t column = 0; column < columns; ++column) own(row, column);
      }
    });
  }
};

/// Neighbouring threads take neighbouring columns. Each phase ends with a barrier.
struct DeviceCrew {
  static constexpr bool has_small_cache = false;
  const Team& team;

  template <class Body>
  KOKKOS_FUNCTION void each(int rows, int columns, const Body& body) const {
    for (int i = team.team_rank(); i < rows * columns; i += team.team_size())
      body(i / columns, i % columns);
    team.team_barrier();
  }

  template <class T>
  KOKKOS_FUNCTION void multiply(const StripProduct<T>& task) const {
    each(task.rows, strip_points<T>, [&](int row, int point) {
      const T* weights = task.weights + row * task.row_stride;
      T sum = task.bias != nullptr ? task.bias[row] : T(0);
      for (int k = 0; k < task.depth; ++k)
        sum = std::fma(weights[k * task.depth_stride], task.from[k * strip_points<T> + point], sum);
      task.to[row * strip_points<T> + point] = sum;
    });
  }

  template <class T>
  KOKKOS_FUNCTION void add_dots(const StripDots<T>& task) const {
    each(task.left.count, task.right.count, [&](int row, int column) {
      if (task.is_lower && column > row) return;
      T sum = 0;
      for (int block = 0; block < task.blocks; ++block) {
        const T* left = task.left.first + block * task.left.stride + row * strip_points<T>;
        const T* right = task.right.first;
        const std::int64_t at = block * task.right.stride + column * strip_points<T>;
        for (int p = 0; p < strip_points<T>; ++p)
          sum = std::fma(left[p], right != nullptr ? right[at + p] : T(1), sum);
      }
      task.sums[std::int64_t{row} * task.pitch + column] += sum;
    });
  }
};

/// Calls `body(i)` for each i < count.
template <class Crew, class Body>
KOKKOS_FORCEINLINE_FUNCTION void each_of(const Crew& crew, int count, const Body& body) {
  crew.each(1, count, [body](std::int64_t, std::int64_t i) { body(i); });
}

}  // namespace talweg::detail
