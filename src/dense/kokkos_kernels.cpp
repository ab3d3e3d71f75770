#include "dense/kokkos_kernels.hpp"

#include <KokkosKernels_config.h>

#ifdef KOKKOSKERNELS_ENABLE_TPL_BLAS
#include <KokkosBlas3_gemm.hpp>
#endif

namespace talweg::detail {

#ifdef KOKKOSKERNELS_ENABLE_TPL_BLAS
template <class T>
bool kernels_product(Matrices<T> c, Matrices<T> a, Matrices<T> b, T alpha, T beta) {
  // Kokkos Kernels reaches the BLAS only if all three Views are of one type and layout.
  using Device = Kokkos::Device<Kokkos::DefaultHostExecutionSpace, Kokkos::HostSpace>;
  using View =
      Kokkos::View<T**, Kokkos::LayoutRight, Device, Kokkos::MemoryTraits<Kokkos::Unmanaged>>;
  for (std::int64_t i = 0; i < c.count; ++i) {
    const auto view = [i](const Matrices<T>& m) { return View(m.at(i), m.rows, m.columns); };
    KokkosBlas::gemm(a.transposed ? "T" : "N", b.transposed ? "T" : "N", alpha, view(a), view(b),
                     beta, view(c));
  }
  return true;
}
#else
template <class T>
bool kernels_product(Matrices<T>, Matrices<T>, Matrices<T>, T, T) {
  return false;
}
#endif

template bool kernels_product(Matrices<float>, Matrices<float>, Matrices<float>, float, float);
template bool kernels_product(Matrices<double>, Matrices<double>, Matrices<double>, double, double);

}  // namespace talweg::detail
