// Each product is cut into blocks whose sums fit the processor's vector registers.

#include "network/host_products.hpp"

#include <cstring>
#include <type_traits>

#include "kernels/vector_width.hpp"

#ifdef __NVCC__
#define TALWEG_UNROLLED
#else
#define TALWEG_UNROLLED _Pragma("GCC unroll 24")
#endif

namespace talweg::detail {
namespace {

// Each sets all lanes of a vector. GCC would do so lane by lane in a function for narrower vectors,
// before it inlines that function.
template <class Vector, class T, int Bytes>
void broadcast(Vector& to, T value, VectorBytes<Bytes>) {
  to = value - Vector{};
}

#ifdef TALWEG_CHOOSE_VECTOR_WIDTH
template <class Vector, class T>
__attribute__((target("avx2"))) void broadcast(Vector& to, T value, VectorBytes<32>) {
  to = value - Vector{};
}

template <class Vector, class T>
__attribute__((target("avx512f"))) void broadcast(Vector& to, T value, VectorBytes<64>) {
  to = value - Vector{};
}
#endif

template <class T, int Bytes>
struct Registers {
  // NOLINTNEXTLINE(modernize-use-using): GCC ignores the attribute on a dependent alias.
  typedef T Vector __attribute__((vector_size(Bytes)));
  static constexpr int lanes = Bytes / sizeof(T);
  static constexpr int points = strip_points<T>;
  static constexpr bool has_32 = Bytes == 64;  ///< or else 16

  template <int Rows>
  [[gnu::always_inline]] static void multiply(const StripProduct<T>& task, int first_row) {
    constexpr int across = has_32 ? 4 : 2;
    const T* weights = task.weights + std::int64_t{first_row} * task.row_stride;
    const std::int64_t row_stride = task.row_stride;
    for (int point = 0; point < points; point += across * lanes) {
      Vector sums[Rows][across];
      TALWEG_UNROLLED
      for (int r = 0; r < Rows; ++r) {
        const T bias = task.bias != nullptr ? task.bias[first_row + r] : T(0);
        TALWEG_UNROLLED
        for (int v = 0; v < across; ++v) broadcast(sums[r][v], bias, VectorBytes<Bytes>());
      }
      for (std::int64_t k = 0; k < task.depth; ++k) {
        Vector from[across];
        TALWEG_UNROLLED
        for (int v = 0; v < across; ++v)
          std::memcpy(&from[v], task.from + k * points + point + v * lanes, Bytes);
        TALWEG_UNROLLED
        for (int r = 0; r < Rows; ++r) {
          Vector weight;
          broadcast(weight, weights[r * row_stride + k * task.depth_stride], VectorBytes<Bytes>());
          TALWEG_UNROLLED
          for (int v = 0; v < across; ++v) sums[r][v] += weight * from[v];
        }
      }
      T* const to = task.to + first_row * points + point;
      TALWEG_UNROLLED
      for (int k = 0; k < Rows * across; ++k)
        std::memcpy(to + k / across * points + k % across * lanes, &sums[k / across][k % across],
                    Bytes);
    }
  }

  /// Adds neighbours until one number is left of each vector. Halving all vectors together takes
  /// far fewer instructions than summing each by itself.
  template <int Count, int Length>
  [[gnu::always_inline]] static void add_lanes(T* totals, const T* numbers) {
    T halved[Length / 2];
    TALWEG_OVER_LANES
    for (int i = 0; i < Length / 2; ++i) halved[i] = numbers[2 * i] + numbers[2 * i + 1];
    if constexpr (Length / 2 > Count) {
      add_lanes<Count, Length / 2>(totals, halved);
    } else {
      std::memcpy(totals, halved, sizeof halved);
    }
  }

  template <int Rows, int Columns, bool HasRight>
  [[gnu::always_inline]] static void add_dots(const StripDots<T>& task, int first_row,
                                              int first_column) {
    Vector sums[Rows * Columns];
    TALWEG_UNROLLED
    for (int k = 0; k < Rows * Columns; ++k) sums[k] = Vector{};
    for (int block = 0; block < task.blocks; ++block) {
      const T* lefts = task.left.first + block * task.left.stride + first_row * points;
      const std::int64_t rights = block * task.right.stride + first_column * points;
      for (int point = 0; point < points; point += lanes) {
        Vector right[Columns];
        TALWEG_UNROLLED
        for (int c = 0; c < Columns; ++c) {
          right[c] = 1 - Vector{};
          if (HasRight)
            std::memcpy(&right[c], task.right.first + rights + c * points + point, Bytes);
        }
        TALWEG_UNROLLED
        for (int r = 0; r < Rows; ++r) {
          Vector left;
          std::memcpy(&left, lefts + r * points + point, Bytes);
          TALWEG_UNROLLED
          for (int c = 0; c < Columns; ++c) sums[r * Columns + c] += left * right[c];
        }
      }
    }
    T numbers[Rows * Columns * lanes];
    TALWEG_UNROLLED
    for (int k = 0; k < Rows * Columns; ++k) std::memcpy(numbers + k * lanes, &sums[k], Bytes);
    T totals[Rows * Columns];
    add_lanes<Rows * Columns, Rows * Columns * lanes>(totals, numbers);
    for (int r = 0; r < Rows; ++r) {
      T* const row = task.sums + std::int64_t{first_row + r} * task.pitch + first_column;
      TALWEG_OVER_LANES
      for (int c = 0; c < Columns; ++c) row[c] += totals[r * Columns + c];
    }
  }
};

/// Calls `work(size, first)` for blocks that cover [first, end), each as large as it can be.
template <int Size, int... Smaller, class Work>
void in_blocks(int first, int end, const Work& work) {
  for (; first + Size <= end; first += Size) work(std::integral_constant<int, Size>(), first);
  if constexpr (sizeof...(Smaller) > 0) in_blocks<Smaller...>(first, end, work);
}

}  // namespace

template <class T>
void multiply_on_host(const StripProduct<T>& product) {
  run_with_vector_bytes([&](auto bytes) {
    using Own = Registers<T, decltype(bytes)::value>;
    const StripProduct<T> task = product;
    in_blocks<6, 4, 2, 1>(0, task.rows, [&](auto rows, int row) {
      Own::template multiply<decltype(rows)::value>(task, row);
    });
  });
}

template <class T>
void add_dots_on_host(const StripDots<T>& dots) {
  run_with_vector_bytes([&](auto bytes) {
    using Own = Registers<T, decltype(bytes)::value>;
    const StripDots<T> task = dots;
    if (task.right.first == nullptr) {
      return in_blocks<8, 1>(0, task.left.count, [&](auto rows, int row) {
        Own::template add_dots<decltype(rows)::value, 1, false>(task, row, 0);
      });
    }
    in_blocks<4, 1>(0, task.left.count, [&](auto rows, int row) {
      constexpr int height = decltype(rows)::value;
      constexpr int widest = height == 1 ? 8 : Own::has_32 ? 4 : 2;
      const int end = task.is_lower ? row + height : task.right.count;
      in_blocks<widest, 2, 1>(0, end, [&](auto columns, int column) {
        Own::template add_dots<height, decltype(columns)::value, true>(task, row, column);
      });
    });
  });
}

template void multiply_on_host(const StripProduct<float>&);
template void multiply_on_host(const StripProduct<double>&);
template void add_dots_on_host(const StripDots<float>&);
template void add_dots_on_host(const StripDots<double>&);

}  // namespace talweg::detail
