#pragma once

#include <Kokkos_Macros.hpp>

#include <cstdlib>  // for __GLIBC__

// As Talweg's own kernels do, a host loop takes the widest vectors that the processor has.
#if defined(__x86_64__) && defined(__GLIBC__) && defined(KOKKOS_COMPILER_GNU) && \
    !defined(__clang__) && !defined(KOKKOS_ENABLE_CUDA)
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#define EACH_LANE _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#define UNROLLED _Pragma("GCC unroll 4")
#else
#define WIDEST_VECTORS
#define EACH_LANE
#define UNROLLED
#endif
