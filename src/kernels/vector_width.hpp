#pragma once

// On x86-64 a host loop is compiled for each vector width, and the widest that the processor has is
// chosen at run time. Only a network's kernels are built with fused multiply-adds. For all others,
// every width gives bitwise identical results.

#include <cstdint>
#include <type_traits>

#if defined(__x86_64__) && defined(__GNUC__) && !defined(__AVX512F__) && \
    !defined(__HIP_DEVICE_COMPILE__) && !defined(__CUDA_ARCH__) && !defined(__NVCOMPILER)
#define TALWEG_CHOOSE_VECTOR_WIDTH
#endif

// Tells the compiler that the iterations of the next loop touch different elements.
#if defined(__NVCC__) || (defined(__GNUC__) && !defined(__clang__))
#define TALWEG_INDEPENDENT _Pragma("GCC ivdep")
#elif defined(__clang__)
#define TALWEG_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define TALWEG_INDEPENDENT
#endif

// The same for a loop over 8 or 16 lanes. GCC would unroll so short a loop before it looks for
// vectors, and then leave much of it scalar. This lets it unroll only the vectorised loop.
#if defined(__GNUC__) && !defined(__clang__) && !defined(__NVCC__)
#define TALWEG_OVER_LANES TALWEG_INDEPENDENT _Pragma("GCC unroll 4")
#else
#define TALWEG_OVER_LANES TALWEG_INDEPENDENT
#endif

namespace talweg::detail {

/// Prefetches `Bytes` bytes that start `Distance` bytes after `address`. The hardware prefetcher
/// stops at every page boundary, and a loop with much arithmetic is slow to recover from that.
template <int Bytes, int Distance = 2048>
inline void prefetch_ahead([[maybe_unused]] const void* address) {
#ifdef __GNUC__
  for (std::uintptr_t line = 0; line < Bytes; line += 64) {
    const std::uintptr_t ahead = reinterpret_cast<std::uintptr_t>(address) + Distance + line;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie beyond the array.
    __builtin_prefetch(reinterpret_cast<void*>(ahead));
  }
#endif
}

enum class VectorWidth { baseline, avx2, avx512 };

/// The widest vector width that the processor supports. TALWEG_VECTOR_WIDTH=baseline or avx2 sets
/// an upper limit.
VectorWidth vector_width();

template <int Bytes>
using VectorBytes = std::integral_constant<int, Bytes>;

#ifdef TALWEG_CHOOSE_VECTOR_WIDTH
template <class Loop>
__attribute__((target("avx2,fma"), flatten)) void run_avx2(const Loop& loop) {
  loop(VectorBytes<32>());
}

template <class Loop>
__attribute__((target("avx512f,fma"), flatten)) void run_avx512(const Loop& loop) {
  loop(VectorBytes<64>());
}
#endif

/// Calls `loop(bytes)`, inlined into a function that is compiled for vector_width(). The type of
/// `bytes` holds the size of a vector.
template <class Loop>
void run_with_vector_bytes(const Loop& loop) {
#ifdef TALWEG_CHOOSE_VECTOR_WIDTH
  static const VectorWidth width = vector_width();
  if (width == VectorWidth::avx512) return run_avx512(loop);
  if (width == VectorWidth::avx2) return run_avx2(loop);
#endif
#ifdef __AVX512F__
  loop(VectorBytes<64>());
#else
  loop(VectorBytes<16>());
#endif
}

/// The same for `loop()`.
template <class Loop>
void run_vectorized(const Loop& loop) {
  run_with_vector_bytes([&](auto) { loop(); });
}

}  // namespace talweg::detail
